//! Collects the buffer accesses of a sequence's steps, and finds the steps that may run
//! concurrently. Each access takes logarithmic time, however many steps there are.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::scheduler::{
    AccessMode, BufferAccess, BufferAccesses, BufferStorage, DeviceAllocation, Engine, RawBuffer,
};

/// The address of a [`BufferStorage`], which identifies it while an access keeps it alive.
type StorageId = usize;

fn storage_id(storage: &Arc<BufferStorage>) -> StorageId {
    Arc::as_ptr(storage).addr()
}

#[derive(Default)]
pub(super) struct SequenceAccesses {
    all: Vec<BufferAccess>,
    /// The index in `all` of the current step's first access.
    step_start: usize,
    /// The memory in which every step finds each storage.
    allocations: FxHashMap<StorageId, Arc<DeviceAllocation>>,
    /// The bytes that the current run of concurrent steps reads or writes.
    used: ByteSet,
    /// The bytes that the current run of concurrent steps writes.
    written: ByteSet,
}

impl SequenceAccesses {
    /// Adds an access of the current step, and returns the allocation that holds the buffer.
    pub fn add(
        &mut self,
        engine: &Arc<Engine>,
        buffer: &RawBuffer,
        mode: AccessMode,
    ) -> Result<Arc<DeviceAllocation>> {
        let RawBuffer { storage, range } = buffer.clone();
        let allocation = match self.allocations.get(&storage_id(&storage)) {
            Some(known) => known.clone(),
            None => {
                let allocation = storage.allocation_on(engine)?;
                self.allocations.insert(storage_id(&storage), allocation.clone());
                allocation
            }
        };
        self.all.push(BufferAccess { storage, allocation: allocation.clone(), range, mode });
        Ok(allocation)
    }

    /// Ends the current step. Returns whether it may run concurrently with the run of steps before
    /// it. If it may not, it starts a new run.
    pub fn end_step(&mut self) -> bool {
        let step = &self.all[self.step_start..];
        let conflicts = step.iter().any(|access| {
            let earlier = if access.mode == AccessMode::Read { &self.written } else { &self.used };
            earlier.overlaps(storage_id(&access.storage), &access.range)
        });
        if conflicts {
            self.used.0.clear();
            self.written.0.clear();
        }
        for access in step {
            let storage = storage_id(&access.storage);
            self.used.insert(storage, access.range.clone());
            if access.mode != AccessMode::Read {
                self.written.insert(storage, access.range.clone());
            }
        }
        self.skip_step();
        !conflicts
    }

    /// Ends a step that runs nothing, and so can conflict with nothing.
    pub fn skip_step(&mut self) {
        self.step_start = self.all.len();
    }

    /// Returns the accesses of all steps, sorted by storage. Those of one storage and one mode are
    /// merged if they touch, so that the scheduler visits each byte at most twice.
    pub fn finish(self) -> BufferAccesses {
        let mut all = self.all;
        let group =
            |access: &BufferAccess| (storage_id(&access.storage), access.mode == AccessMode::Read);
        all.sort_by_key(|access| (group(access), access.range.start));
        let mut merged = BufferAccesses::default();
        for access in all {
            match merged.0.last_mut() {
                Some(last)
                    if group(last) == group(&access) && access.range.start <= last.range.end =>
                {
                    last.range.end = last.range.end.max(access.range.end);
                }
                _ => merged.0.push(access),
            }
        }
        merged
    }
}

/// A set of bytes of any storages, as disjoint ranges: the end of each, by its storage and start.
#[derive(Default)]
struct ByteSet(BTreeMap<(StorageId, u64), u64>);

impl ByteSet {
    /// Returns the last of the set's ranges that overlaps a range.
    fn last_overlapping(&self, storage: StorageId, range: &Range<u64>) -> Option<Range<u64>> {
        let (&(_, start), &end) = self.0.range((storage, 0)..(storage, range.end)).next_back()?;
        (end > range.start).then_some(start..end)
    }

    fn overlaps(&self, storage: StorageId, range: &Range<u64>) -> bool {
        !range.is_empty() && self.last_overlapping(storage, range).is_some()
    }

    fn insert(&mut self, storage: StorageId, mut range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        while let Some(known) = self.last_overlapping(storage, &range) {
            self.0.remove(&(storage, known.start));
            range = range.start.min(known.start)..range.end.max(known.end);
        }
        self.0.insert((storage, range.start), range.end);
    }
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use super::*;
    use crate::device_handle::Device;
    use crate::scheduler::{CommandOrdering, CommandWork};

    /// Quadratic work on this many steps would take hours.
    const STEPS: u64 = 300_000;

    /// Collects independent steps, which each update one buffer and read a shared one, and
    /// schedules two replays. `buffer_for` gets a step's number and the storage of an arena.
    fn schedule_long_sequence(
        device: &Device,
        buffer_for: impl Fn(u64, &Arc<BufferStorage>) -> RawBuffer,
    ) -> Result<()> {
        let engine = device.engine()?;
        let arena = RawBuffer::whole(engine.allocate(2 * STEPS)?, 2 * STEPS);
        let shared = RawBuffer::whole(engine.allocate(4)?, 4);
        let mut accesses = SequenceAccesses::default();
        for step in 0..STEPS {
            accesses.add(engine, &buffer_for(step, &arena.storage), AccessMode::Update)?;
            accesses.add(engine, &shared, AccessMode::Read)?;
            assert!(accesses.end_step());
        }
        let accesses = accesses.finish();
        assert_eq!(accesses.0.len() as u64, STEPS + 1);
        let scheduler = device.scheduler()?;
        for _ in 0..2 {
            let work = CommandWork::nothing();
            // SAFETY: the command does no work.
            let node = unsafe {
                scheduler.start(&CommandOrdering::default(), accesses.clone(), work, None)
            }?;
            node.wait();
            node.result()?;
        }
        Ok(())
    }

    #[test]
    fn steps_on_separate_buffers_take_linear_work() -> Result<()> {
        let device = Device::open("cpu")?;
        let allocation = device.engine()?.allocate(4)?;
        schedule_long_sequence(&device, |_, _| RawBuffer::whole(allocation.clone(), 4))
    }

    #[test]
    fn steps_on_slices_take_linear_work_even_if_the_device_binds_whole_buffers() -> Result<()> {
        let device = Device::open("cpu")?.restricted(|info| {
            info.target = "opencl-c".parse::<crate::device::Target>().unwrap().description;
        });
        assert!(device.engine()?.binds_memory);
        schedule_long_sequence(&device, |step, arena| {
            let start = 2 * (STEPS - 1 - step);
            RawBuffer { storage: arena.clone(), range: start..start + 1 }
        })
    }

    #[test]
    fn a_byte_set_agrees_with_a_list_of_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut set = ByteSet::default();
            let mut bytes = [[false; 48]; 3];
            for _ in 0..20 {
                let storage = random.usize(..3);
                let start = random.usize(..40);
                let end = start + random.usize(..8);
                let range = start as u64..end as u64;
                let listed = &mut bytes[storage][start..end];
                assert_eq!(set.overlaps(storage, &range), listed.contains(&true));
                set.insert(storage, range);
                listed.fill(true);
            }
        }
    }
}
