//! Finds the commands that a new command depends on, from the bytes that it accesses.

use std::ops::Range;
use std::sync::Arc;

use petrary_drivers::fork;

use super::node::CommandNode;
use super::pool::DeviceAllocation;
use super::storage::{AccessMode, BufferAccess, BufferAccesses, StorageState};
use super::task::{CommandTask, Dependency};
use super::tasks::TaskList;
use super::uses::NodeList;
use crate::error::Result;

impl CommandTask {
    pub(super) fn depend_on_all(&mut self, nodes: &NodeList, inherits: bool) {
        for node in &nodes.0 {
            self.depend_on(node, inherits);
        }
    }

    pub(super) fn depend_on(&mut self, node: &Arc<CommandNode>, inherits: bool) {
        let matters = if inherits { !node.has_succeeded() } else { !node.is_finished() };
        let is_known = self
            .after
            .last()
            .is_some_and(|last| Arc::ptr_eq(&last.node, node) && last.inherits >= inherits);
        if matters && !is_known {
            self.after.push(Dependency { node: node.clone(), inherits });
        }
    }
}

impl StorageState {
    /// Makes a task depend on a range's writers, and on its readers too if the task writes.
    /// `inherits` says whether the writers' failures are passed on.
    pub(super) fn add_dependencies(
        &mut self,
        task: &mut CommandTask,
        range: Range<u64>,
        writes: bool,
        inherits: bool,
    ) {
        for segment in self.uses.cover(range) {
            task.depend_on_all(&segment.writers, inherits);
            if writes {
                task.depend_on_all(&segment.readers, false);
            }
        }
    }

    /// Like [`Self::add_dependencies`], but leaves out the commands of other devices than the
    /// allocation's. These dependencies only give order, and pass on no failure.
    pub(super) fn add_dependencies_on_device(
        &mut self,
        task: &mut CommandTask,
        allocation: &DeviceAllocation,
        range: Range<u64>,
        writes: bool,
    ) {
        for segment in self.uses.cover(range) {
            let readers = if writes { &segment.readers.0[..] } else { &[] };
            for node in segment.writers.0.iter().chain(readers) {
                if node.may_use(allocation) {
                    task.depend_on(node, false);
                }
            }
        }
    }
}

/// Postpones [`order`] until the task's events have completed. Until then, no command on another
/// device waits for the task.
pub(super) fn defer(task: &mut CommandTask, accesses: BufferAccesses) -> TaskList {
    for BufferAccess { storage, allocation, .. } in &accesses.0 {
        storage.state.lock().reserve(allocation);
    }
    task.node.set_awaits_signal(true);
    task.deferred = Some(Box::new(accesses));
    TaskList::new()
}

/// Adds the dependencies that a task's accesses imply, and records the accesses for later commands.
/// Returns the moves between devices that the task needs. With `binds_whole_buffers`, the driver
/// treats a use of a sub-buffer as a use of the whole buffer.
pub(super) fn order(
    task: &mut CommandTask,
    accesses: BufferAccesses,
    by_events_alone: bool,
    binds_whole_buffers: bool,
) -> Result<TaskList> {
    // Two commands must be in the same order on all the buffers that they share, and no fork may
    // come in between.
    let _ordering_lock = fork::block_forks();
    for access in &accesses.0 {
        access.storage.check_use(access.mode)?;
    }
    Ok(order_admitted(task, accesses, by_events_alone, binds_whole_buffers))
}

/// Like [`order`], for a caller that holds the lock and has checked the accesses.
pub(super) fn order_admitted(
    task: &mut CommandTask,
    BufferAccesses(mut accesses): BufferAccesses,
    by_events_alone: bool,
    binds_whole_buffers: bool,
) -> TaskList {
    let mut moves = TaskList::new();
    accesses.retain(|access| !access.range.is_empty());
    // A cancelled command leaves the old bytes in place, so they must have been moved.
    let may_skip_move =
        accesses.len() == 1 && task.after.iter().all(|earlier| earlier.node.has_succeeded());
    let mut last_whole_access = None;
    for access in &accesses {
        let BufferAccess { storage, allocation, range, mode } = access;
        let mut state = storage.state.lock();
        let writes = *mode != AccessMode::Read;
        let reads = matches!(mode, AccessMode::Read | AccessMode::Update);
        let needs_old_bytes = match mode {
            AccessMode::Replace => !may_skip_move,
            AccessMode::Publish => false,
            AccessMode::Read | AccessMode::Update | AccessMode::Initialise => true,
        };
        let copy = state.make_current(access, needs_old_bytes, &mut moves);
        state.copies[copy].add_dependencies(task, range.clone(), reads);
        if by_events_alone {
            // Commands may race with each other, but never with a Rust reference.
            for holder in state.holders.iter().filter(|holder| writes || holder.writes) {
                task.depend_on(&holder.signal, false);
            }
            // An earlier command has its copy already, and would miss this write if it ran later.
            if writes && state.is_current_elsewhere(copy, range.clone()) {
                state.add_dependencies(task, range.clone(), true, false);
            }
            continue;
        }
        state.add_dependencies(task, range.clone(), writes, reads && storage.carries_failures);
        // A sequence lists its many sub-buffers of one storage in a row. One pass serves them all.
        let whole_access = Some((Arc::as_ptr(storage), writes));
        let is_whole = *range == (0..storage.bytes);
        if binds_whole_buffers && !is_whole && whole_access != last_whole_access {
            last_whole_access = whole_access;
            state.add_dependencies_on_device(task, allocation, 0..storage.bytes, writes);
        }
    }
    for access in accesses {
        record(task, access, by_events_alone);
    }
    moves
}

/// Records a task's access, for later commands to depend on.
fn record(task: &mut CommandTask, access: BufferAccess, by_events_alone: bool) {
    let BufferAccess { storage, allocation, range, mode } = access;
    let state = &mut *storage.state.lock();
    if mode == AccessMode::Read {
        for segment in state.uses.cover(range) {
            segment.readers.add(&task.node);
        }
    } else {
        state.invalidate_other_copies(&allocation, range.clone());
        if by_events_alone {
            for segment in state.uses.cover(range) {
                segment.writers.add(&task.node);
            }
        } else {
            state.uses.overwrite(range, &task.node);
        }
    }
    if mode == AccessMode::Initialise {
        state.copies[0].zeroing = Some(task.node.clone());
    }
    task.allocations.push(allocation);
}
