//! A command, cut into parts that threads claim.

use std::any::Any;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use petrary_target::cpu::GroupCall;
use smallvec::SmallVec;

use super::kernel::{CpuKernel, KernelEntry};
use super::memory::SlotScratch;
use crate::{Command, DeviceMemory, Dispatch, Result, Stopwatch};

/// The size of one part of a copy or a fill.
const PIECE_BYTES: u64 = 1 << 18;

/// One dispatch, copy or fill. The parts of a dispatch are its groups.
pub struct CpuTask {
    work: CpuWork,
    parts: u64,
    claimed: AtomicU64,
}

#[expect(clippy::large_enum_variant, reason = "a box would cost each launch an allocation")]
enum CpuWork {
    Groups(GroupRunner),
    Copy { from: u64, to: u64, bytes: u64 },
    Fill { to: u64, bytes: u64, word: u32 },
}

/// All that is needed to run the groups of one dispatch.
struct GroupRunner {
    entry: KernelEntry,
    counts: [u32; 3],
    size: [u32; 3],
    arguments: SmallVec<[u64; 16]>,
    scratch: Arc<SlotScratch>,
    /// The offset of the private frames in a slot's scratch memory.
    local_bytes: usize,
    is_abandoned: Option<Arc<AtomicBool>>,
    timing: Option<Timing>,
}

/// Times a dispatch from the start of its first group to the end of its last.
struct Timing {
    stopwatch: Arc<Stopwatch>,
    start: OnceLock<Instant>,
    groups_left: AtomicU64,
}

impl CpuTask {
    /// Appends the tasks of a command. `scratch` returns memory with at least the given number of
    /// bytes for each slot.
    ///
    /// # Safety
    /// The requirements of [`crate::DriverDevice::submit`] hold for as long as the tasks run.
    pub unsafe fn add(
        tasks: &mut SmallVec<[Self; 1]>,
        command: &Command,
        scratch: impl Fn(usize) -> Result<Arc<SlotScratch>>,
    ) -> Result<()> {
        let at = |memory: &Arc<dyn DeviceMemory>, offset| {
            memory.address().expect("the memory is this driver's") + offset
        };
        let mut add = |work, parts| tasks.push(Self { work, parts, claimed: AtomicU64::new(0) });
        match *command {
            Command::Copy { ref from, from_offset, ref to, to_offset, bytes } => {
                add(
                    CpuWork::Copy { from: at(from, from_offset), to: at(to, to_offset), bytes },
                    bytes.div_ceil(PIECE_BYTES),
                );
            }
            Command::Fill { ref memory, offset, bytes, word } => {
                add(
                    CpuWork::Fill { to: at(memory, offset), bytes, word },
                    bytes.div_ceil(PIECE_BYTES),
                );
            }
            _ => {
                for dispatch in command.dispatches() {
                    add(
                        CpuWork::Groups(GroupRunner::new(dispatch, &scratch)?),
                        dispatch.groups.map(u64::from).iter().product(),
                    );
                }
            }
        }
        Ok(())
    }

    /// Returns the number of parts that no thread has claimed yet.
    pub fn unclaimed(&self) -> u64 {
        self.parts - self.claimed.load(Ordering::Relaxed)
    }

    pub fn stack_bytes(&self) -> usize {
        if let CpuWork::Groups(groups) = &self.work { groups.entry.stack_bytes } else { 0 }
    }

    /// Runs parts until none is left to claim. Claims shrink towards the end, so that all threads
    /// finish together.
    ///
    /// # Safety
    /// No other thread has this slot, and all the commands that the task follows have ended.
    pub unsafe fn run(&self, slot: usize, slots: usize) {
        let end_of = |start: u64| start + (self.parts - start).div_ceil(8 * slots as u64);
        let claim = |start| (start < self.parts).then(|| end_of(start));
        let pointer = |address: u64| ptr::with_exposed_provenance_mut::<u8>(address as usize);
        while let Ok(start) = self.claimed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim)
        {
            let parts = start..end_of(start);
            let skipped = start.wrapping_mul(PIECE_BYTES);
            let length = |bytes: u64| (bytes.min(parts.end * PIECE_BYTES) - skipped) as usize;
            // SAFETY: the caller of `add` vouches for the code and the ranges, and this thread
            // alone has claimed the parts.
            unsafe {
                match self.work {
                    CpuWork::Groups(ref groups) => groups.run_timed(parts, slot),
                    CpuWork::Copy { from, to, bytes } => {
                        ptr::copy_nonoverlapping(
                            pointer(from + skipped),
                            pointer(to + skipped),
                            length(bytes),
                        );
                    }
                    CpuWork::Fill { to, bytes, word } => {
                        let words = pointer(to + skipped).cast::<u32>();
                        for index in 0..length(bytes) / 4 {
                            words.add(index).write(word);
                        }
                    }
                }
            }
        }
    }
}

impl GroupRunner {
    fn new(
        dispatch: &Dispatch,
        scratch: impl FnOnce(usize) -> Result<Arc<SlotScratch>>,
    ) -> Result<Self> {
        let kernel: &CpuKernel =
            (&*dispatch.kernel as &dyn Any).downcast_ref().expect("the kernel is this driver's");
        let entry = kernel.entry;
        let size = dispatch.shape.size;
        let frames_along = |d: usize| match entry.scratch.items_per_frame[d] {
            0 => 1,
            items => size[d].div_ceil(items),
        };
        let frames: u32 = (0..3).map(frames_along).product();
        let local_bytes = (entry.scratch.local_bytes as usize
            + dispatch.shape.dynamic_local_bytes as usize)
            .next_multiple_of(128);
        let scratch = scratch(local_bytes + frames as usize * entry.scratch.frame_bytes as usize)?;
        let arguments =
            dispatch.arguments.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect();
        let is_abandoned = dispatch.is_abandoned.clone();
        let timing = dispatch.stopwatch.clone().map(|stopwatch| {
            stopwatch.note_submitted();
            let groups: u64 = dispatch.groups.map(u64::from).iter().product();
            Timing { stopwatch, start: OnceLock::new(), groups_left: groups.into() }
        });
        Ok(Self {
            timing,
            entry,
            counts: dispatch.groups,
            size,
            arguments,
            scratch,
            local_bytes,
            is_abandoned,
        })
    }

    /// Runs some groups, and reports the dispatch's time if they are its last.
    ///
    /// # Safety
    /// As for [`CpuTask::run`].
    unsafe fn run_timed(&self, groups: Range<u64>, slot: usize) {
        let count = groups.end - groups.start;
        let started = self.timing.as_ref().map(|it| (it, it.start.get_or_init(Instant::now)));
        // SAFETY: the caller upholds the same contract.
        unsafe { self.run(groups, slot) };
        if let Some((timing, start)) = started
            && timing.groups_left.fetch_sub(count, Ordering::Relaxed) == count
        {
            timing.stopwatch.note_ended(start.elapsed());
        }
    }

    /// Runs the groups with these linear ids, in order.
    ///
    /// # Safety
    /// As for [`CpuTask::run`].
    unsafe fn run(&self, groups: Range<u64>, slot: usize) {
        let local = self.scratch.of_slot(slot);
        let [width, height, _] = self.counts.map(u64::from);
        let mut call = GroupCall {
            arguments: self.arguments.as_ptr().cast(),
            local,
            frames: local.wrapping_add(self.local_bytes),
            frame_bytes: self.entry.scratch.frame_bytes.into(),
            group_size: self.size,
            group_id: [
                groups.start % width,
                groups.start / width % height,
                groups.start / width / height,
            ]
            .map(|id| id as u32),
        };
        for _ in groups {
            let is_last =
                self.is_abandoned.as_ref().is_some_and(|flag| flag.load(Ordering::Acquire));
            // SAFETY: the scratch memory is as large as the kernel's image asks, and this thread's
            // alone.
            unsafe { (self.entry.run)(&call) };
            if is_last {
                return;
            }
            for (id, count) in call.group_id.iter_mut().zip(self.counts) {
                *id += 1;
                if *id < count {
                    break;
                }
                *id = 0;
            }
        }
    }
}
