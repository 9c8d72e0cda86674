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
use super::parts::Parts;
use super::pool::ThreadPool;
use crate::{Command, DeviceMemory, Dispatch, Result, Stopwatch};

/// The size of one part of a copy or a fill.
const PIECE_BYTES: u64 = 1 << 18;

/// One dispatch, copy or fill. The parts of a dispatch are its groups.
pub struct CpuTask {
    work: CpuWork,
    parts: Parts,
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
    /// Appends the tasks of a command.
    ///
    /// # Safety
    /// The requirements of [`crate::DriverDevice::submit`] hold for as long as the tasks run.
    pub unsafe fn add(
        tasks: &mut SmallVec<[Self; 1]>,
        command: &Command,
        pool: &ThreadPool,
    ) -> Result<()> {
        let at = |memory: &Arc<dyn DeviceMemory>, offset| {
            memory.address().expect("the memory is this driver's") + offset
        };
        let cores = pool.cores();
        match *command {
            Command::Copy { ref from, from_offset, ref to, to_offset, bytes } => {
                // SAFETY: the caller vouches for the ranges.
                tasks.push(unsafe {
                    Self::copy(at(from, from_offset), at(to, to_offset), bytes, cores)
                });
            }
            Command::Fill { ref memory, offset, bytes, word } => tasks.push(Self {
                work: CpuWork::Fill { to: at(memory, offset), bytes, word },
                parts: Parts::in_shares(bytes.div_ceil(PIECE_BYTES), cores),
            }),
            _ => {
                for dispatch in command.dispatches() {
                    let runner = GroupRunner::new(dispatch, pool)?;
                    let groups = dispatch.groups.map(u64::from).iter().product();
                    let parts = if runner.entry.starts_in_order {
                        Parts::in_order(groups, cores)
                    } else {
                        Parts::in_shares(groups, cores)
                    };
                    tasks.push(Self { work: CpuWork::Groups(runner), parts });
                }
            }
        }
        Ok(())
    }

    /// Returns a task that copies from one address to another.
    ///
    /// # Safety
    /// The ranges do not overlap, and are the task's to read and to write for as long as it runs.
    pub unsafe fn copy(from: u64, to: u64, bytes: u64, cores: usize) -> Self {
        let parts = Parts::in_shares(bytes.div_ceil(PIECE_BYTES), cores);
        Self { work: CpuWork::Copy { from, to, bytes }, parts }
    }

    /// Returns the number of parts that no thread has claimed yet.
    pub fn unclaimed(&self) -> u64 {
        self.parts.unclaimed()
    }

    pub fn stack_bytes(&self) -> usize {
        if let CpuWork::Groups(groups) = &self.work { groups.entry.stack_bytes } else { 0 }
    }

    /// Runs parts until none is left to claim.
    ///
    /// # Safety
    /// No other thread has this slot, and all the commands that the task follows have ended.
    pub unsafe fn run(&self, slot: usize, core: usize) {
        let pointer = |address: u64| ptr::with_exposed_provenance_mut::<u8>(address as usize);
        for parts in self.parts.claims(core) {
            let skipped = parts.start.wrapping_mul(PIECE_BYTES);
            let length = |bytes: u64| (bytes.min(parts.end * PIECE_BYTES) - skipped) as usize;
            // SAFETY: whoever made the task vouches for the code and the ranges, and this thread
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
    fn new(dispatch: &Dispatch, pool: &ThreadPool) -> Result<Self> {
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
        let scratch =
            pool.scratch(local_bytes + frames as usize * entry.scratch.frame_bytes as usize)?;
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
