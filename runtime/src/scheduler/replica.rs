//! The copies of a buffer on several devices, and the moves between them. Only the bytes that a
//! command accesses move, so devices can work on different parts of one buffer at the same time.

use std::ops::Range;
use std::sync::Arc;

use serde_json::json;

use super::CommandOrdering;
use super::node::CommandNode;
use super::pool::DeviceAllocation;
use super::ranges::ByteRanges;
use super::storage::{BufferAccess, BufferStorage, StorageState};
use super::task::{CommandTask, CommandWork};
use super::tasks::TaskList;
use super::uses::{BufferUses, NodeList};
use crate::error::Result;
use crate::trace::Label;

/// The size of the host's staging memory when a buffer moves between devices.
pub(super) const MOVE_BYTES: u64 = 16 << 20;

/// One device's copy of a storage. Whatever its queue, a command waits for its bytes to arrive.
pub(super) struct Replica {
    pub allocation: Arc<DeviceAllocation>,
    /// The bytes that are current here, once they have arrived.
    current: ByteRanges,
    /// The command that fills a new buffer with zeros.
    pub zeroing: Option<Arc<CommandNode>>,
    /// The moves that bring bytes here, as the writers of those bytes. `None` until there is one.
    arrivals: Option<Box<BufferUses>>,
    /// The moves to or from here, during which the device must use no other part of the memory.
    exclusive_moves: NodeList,
}

impl Replica {
    pub fn new(allocation: Arc<DeviceAllocation>, range: Range<u64>) -> Self {
        let mut current = ByteRanges::default();
        current.insert(range);
        Self {
            allocation,
            current,
            zeroing: None,
            arrivals: None,
            exclusive_moves: NodeList::default(),
        }
    }

    pub fn has_all(&self, range: Range<u64>) -> bool {
        self.current.within(range.clone()).next() == Some(range)
    }

    /// Makes a task wait until a range has arrived. If it `reads`, it inherits a failure to arrive.
    pub fn add_dependencies(&mut self, task: &mut CommandTask, range: Range<u64>, reads: bool) {
        self.zeroing.take_if(|node| node.is_finished());
        if let Some(zeroing) = &self.zeroing {
            task.depend_on(zeroing, reads);
        }
        if let Some(arrivals) = &mut self.arrivals {
            for segment in arrivals.cover(range) {
                segment.writers.0.retain(|node| !node.is_finished());
                task.depend_on_all(&segment.writers, reads);
            }
        }
        self.exclusive_moves.0.retain(|node| !node.is_finished());
        task.depend_on_all(&self.exclusive_moves, false);
    }
}

impl StorageState {
    /// Makes an access's bytes current in its allocation, and returns the index of that copy. If
    /// the old bytes are needed, the tasks that move them there are added to `moves`.
    pub(super) fn make_current(
        &mut self,
        access: &BufferAccess,
        needs_old_bytes: bool,
        moves: &mut TaskList,
    ) -> usize {
        let BufferAccess { storage, allocation, range, .. } = access;
        let known = self.copies.iter().position(|copy| Arc::ptr_eq(&copy.allocation, allocation));
        let to = match known {
            Some(only) if self.copies.len() == 1 => return only,
            Some(index) => index,
            None => {
                self.copies.push(Replica::new(allocation.clone(), 0..0));
                self.copies.len() - 1
            }
        };
        if !needs_old_bytes {
            self.copies[to].current.insert(range.clone());
            return to;
        }
        for from in (0..self.copies.len()).filter(|&from| from != to) {
            let gaps = self.copies[to].current.gaps(range.clone());
            let source = &self.copies[from].current;
            for part in Vec::from_iter(gaps.into_iter().flat_map(|gap| source.within(gap))) {
                moves.push_back(self.start_move(storage, from, to, part));
            }
        }
        to
    }

    /// Returns the task that moves a range from one copy to another, and records it.
    fn start_move(
        &mut self,
        storage: &BufferStorage,
        from: usize,
        to: usize,
        range: Range<u64>,
    ) -> Box<CommandTask> {
        let source = self.copies[from].allocation.clone();
        let target = self.copies[to].allocation.clone();
        let mut task = move_task(source.clone(), target.clone(), range.clone());
        // The write that invalidated these bytes in the target has waited for their readers there.
        self.add_dependencies(&mut task, range.clone(), false, storage.carries_failures);

        // Some devices store a byte by changing its word, which would race with the move.
        let splits_word = !range.start.is_multiple_of(4)
            || range.end < storage.bytes && !range.end.is_multiple_of(4);
        let is_target_exclusive = target.is_bound_whole() || splits_word;
        for (index, allocation, is_exclusive) in
            [(from, &source, source.is_bound_whole()), (to, &target, is_target_exclusive)]
        {
            if is_exclusive {
                self.add_dependencies_on_device(
                    &mut task,
                    allocation,
                    0..storage.bytes,
                    index == to,
                );
                task.depend_on_all(&self.copies[index].exclusive_moves, false);
                self.copies[index].exclusive_moves.add(&task.node);
            }
        }

        for segment in self.uses.cover(range.clone()) {
            segment.writers.add(&task.node);
        }
        let copy = &mut self.copies[to];
        copy.arrivals.get_or_insert_default().overwrite(range.clone(), &task.node);
        copy.current.insert(range);
        task
    }

    /// Returns whether any of a range is current in another copy than this one.
    pub(super) fn is_current_elsewhere(&self, copy: usize, range: Range<u64>) -> bool {
        let mut others = self.copies.iter().enumerate().filter(|&(index, _)| index != copy);
        others.any(|(_, other)| other.current.within(range.clone()).next().is_some())
    }

    /// Records a write to a range of one copy. Copies with no current byte left are dropped.
    pub(super) fn invalidate_other_copies(
        &mut self,
        written: &Arc<DeviceAllocation>,
        range: Range<u64>,
    ) {
        if self.copies.len() == 1 {
            return;
        }
        for copy in &mut self.copies {
            if !Arc::ptr_eq(&copy.allocation, written) {
                copy.current.remove(range.clone());
            }
        }
        self.copies.retain(|copy| !copy.current.is_empty());
    }
}

/// Returns a task that copies a range. The caller must give it its dependencies.
fn move_task(
    from: Arc<DeviceAllocation>,
    to: Arc<DeviceAllocation>,
    range: Range<u64>,
) -> Box<CommandTask> {
    let bytes = range.end - range.start;
    let describe = || ("move".into(), json!({"bytes": bytes, "from": from.device()}));
    // The host's own memory belongs to no device.
    let device = to.device().or_else(|| from.device()).unwrap_or_default();
    let label = Label::start(&device, "copy", describe);
    // SAFETY: both allocations hold the range. The task runs after all its writes in `from`, and
    // before all its later uses in `to`.
    let work = CommandWork::Move(Box::new(move || unsafe { move_bytes(&from, &to, range) }));
    CommandTask::new(CommandNode::new(None, None), work, &CommandOrdering::default(), label)
}

/// Copies a range between two devices: directly if their driver can, and else by way of the host.
///
/// # Safety
/// Both allocations hold the range, nothing writes it in `from`, and nothing uses it in `to`.
unsafe fn move_bytes(
    from: &DeviceAllocation,
    to: &DeviceAllocation,
    range: Range<u64>,
) -> Result<()> {
    let bytes = (range.end - range.start) as usize;
    let in_place = |allocation: &DeviceAllocation| {
        let start = allocation.memory.host_pointer()?.wrapping_add(range.start as usize);
        Some(std::ptr::slice_from_raw_parts_mut(start, bytes))
    };
    if let Some(source) = in_place(from) {
        // SAFETY: the caller vouches for the range.
        return unsafe { to.memory.write(range.start, &*source) }.map_err(|error| to.error(error));
    }
    if let Some(target) = in_place(to) {
        // SAFETY: the caller vouches for the range.
        let read = unsafe { from.memory.read(range.start, &mut *target) };
        return read.map_err(|error| from.error(error));
    }
    // SAFETY: the caller vouches for the range.
    if let Some(copied) = unsafe { to.memory.copy_from_peer(&*from.memory, range.clone()) } {
        return copied.map_err(|error| to.error(error));
    }
    let mut staging = vec![0; bytes.min(MOVE_BYTES as usize)];
    for offset in range.clone().step_by(MOVE_BYTES as usize) {
        let slice = &mut staging[..(range.end - offset).min(MOVE_BYTES) as usize];
        // SAFETY: the caller vouches for the range.
        unsafe {
            from.memory.read(offset, slice).map_err(|error| from.error(error))?;
            to.memory.write(offset, slice).map_err(|error| to.error(error))?;
        }
    }
    Ok(())
}
