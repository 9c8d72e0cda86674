//! A thread of the program holds a buffer's bytes, to use them itself.
//!
//! To later commands, a hold is a command that runs until the hold is dropped. Its node is a
//! signal. A second node, which only the holder knows, finishes when the earlier commands have.

use std::sync::Arc;

use petrary_drivers::fork;

use super::node::CommandNode;
use super::order;
use super::storage::{AccessMode, BufferAccess, BufferAccesses, BufferStorage, RawBuffer};
use super::task::{self, CommandTask, CommandWork, Dependency};
use super::{CommandOrdering, Scheduler};
use crate::error::Result;
use crate::exit;

/// While this lives, no command writes the bytes. If the hold writes, none reads them either.
pub(crate) struct HostHold {
    pub access: BufferAccess,
    signal: Arc<CommandNode>,
}

impl Scheduler {
    /// Waits for these commands and for those that the access conflicts with, and holds the
    /// buffer's bytes on this device. The buffer must not be empty.
    pub fn hold(
        &self,
        buffer: &RawBuffer,
        mode: AccessMode,
        after: &[Arc<CommandNode>],
    ) -> Result<HostHold> {
        self.engine.check_alive()?;
        if self.engine.has_vendor_driver() {
            exit::prepare();
        }
        let RawBuffer { storage, range } = buffer.clone();
        let allocation = storage.allocation_on(&self.engine)?;
        let access = BufferAccess { storage, allocation, range, mode };
        let admit = || buffer.storage.check_use(mode);
        HostHold::acquire(access, after, self.engine.binds_memory, admit)
    }
}

impl BufferStorage {
    /// Refuses later commands on a lent slice, waits for the earlier ones, and moves their results
    /// into the slice. Whatever the outcome, nothing uses the slice afterwards.
    pub fn end_loan(self: &Arc<Self>) -> Result<()> {
        let Some(loan) = &self.loan else { return Ok(()) };
        let reachable = self.check_process();
        // A forked child cannot fetch bytes from its parent's GPU.
        let mode = if reachable.is_ok() { AccessMode::Update } else { AccessMode::Replace };
        let access = BufferAccess {
            storage: self.clone(),
            allocation: loan.slice.clone(),
            range: 0..self.bytes,
            mode,
        };
        let admit = || {
            loan.end();
            Ok(())
        };
        let hold = HostHold::acquire(access, &[], false, admit);
        reachable.and(hold.map(drop))
    }
}

impl HostHold {
    /// Orders the access if `admit` agrees, and waits for its turn. No other command is ordered
    /// between `admit` and the access.
    fn acquire(
        access: BufferAccess,
        after: &[Arc<CommandNode>],
        binds_whole_buffers: bool,
        admit: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        let signal = CommandNode::signal();
        let mut task = CommandTask::new(
            signal.clone(),
            CommandWork::nothing(),
            &CommandOrdering::default(),
            None,
        );
        task.after
            .extend(after.iter().map(|node| Dependency { node: node.clone(), inherits: true }));

        let ordering_lock = fork::block_forks();
        admit()?;
        let accesses = BufferAccesses(smallvec::smallvec![access.clone()]);
        let mut tasks = order::order_admitted(&mut task, accesses, false, binds_whole_buffers);
        access.storage.add_holder(&signal, access.mode);
        drop(ordering_lock);
        let hold = Self { access, signal };

        // The buffer now lists the signal, and the task goes on under the second node.
        let turn = CommandNode::new(None, None);
        task.node = turn.clone();
        tasks.push_back(task);
        task::advance(tasks);
        turn.wait();
        let outcome = turn.result();
        if outcome.is_err() {
            hold.access.storage.forget_failures(hold.access.range.clone());
        }
        outcome.map(|()| hold)
    }
}

impl Drop for HostHold {
    fn drop(&mut self) {
        self.access.storage.remove_holder(&self.signal);
        self.signal.finish_signal(None);
    }
}
