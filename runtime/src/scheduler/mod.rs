//! The scheduler orders commands by the bytes that they use, keeps their memory alive, and passes
//! failures on to the commands that depend on them.
//!
//! A command has two halves: a [`CommandNode`], which others can wait for, and a [`CommandTask`],
//! which holds the work. `order.rs` finds the dependencies of a new command. A task goes to a
//! stream of its [`Engine`] as soon as all its dependencies are on streams, since the driver can
//! keep that order. For any other dependency the host holds the task back. A thread that waits for
//! a command also advances it, and the engine's watcher threads advance the rest.
//!
//! Device memory belongs here too, because an allocation may wait for commands to free some:
//! `pool.rs` holds the memory of buffers, and `scratch.rs` the small slices that launches use.
//! `storage.rs` holds the state of one buffer, and `replica.rs` moves its bytes between devices.
//! `loan.rs` puts a buffer in the program's memory, and `hold.rs` lets the program into a buffer's.

mod console;
mod engine;
mod hold;
mod loan;
mod node;
mod order;
mod output;
mod pool;
mod ranges;
mod records;
mod replica;
mod scratch;
mod storage;
mod streams;
mod task;
mod tasks;
mod uses;
mod watchdog;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) use engine::Engine;
pub(crate) use node::CommandNode;
use node::Failure;
use petrary_drivers::sync::Mutex;
pub(crate) use pool::DeviceAllocation;
pub(crate) use records::{FAULT_STRIDE, HostRecords, KernelDecoder, KernelDecoders};
pub(crate) use storage::{AccessMode, BufferAccess, BufferAccesses, BufferStorage, RawBuffer};
use task::{CommandTask, Dependency};
pub(crate) use task::{CommandWork, DeviceJob, JobSize, Rounds};

use crate::error::Result;
use crate::exit;
use crate::trace::Label;

/// Beyond this many unfinished commands, a new one waits, so that memory stays bounded.
const MAX_UNFINISHED: usize = 4096;
/// The same limit for launches that print or enqueue children, which hold much memory.
const MAX_HEAVY: usize = 8;
/// The bounds on the number of finished nodes that are kept, so that new commands need no
/// allocation.
const MIN_SPARE: usize = 16;
const MAX_SPARE: usize = 2048;
/// The most failures that a queue keeps for [`Scheduler::finish`].
const MAX_FAILURES: usize = 64;

/// The state that all handles of one queue share.
#[derive(Default)]
pub(crate) struct QueueState {
    /// The number of commands that the queue has started.
    started: AtomicU64,
    /// The failures, each with the number of the first command that had it, sorted by that number.
    failures: Mutex<Vec<(u64, Arc<Failure>)>>,
}

/// The rules that order a command, which come from the queue's handle.
#[derive(Clone, Default)]
pub(crate) struct CommandOrdering {
    pub queue: Option<Arc<QueueState>>,
    /// The commands that this one must wait for, whatever memory they use.
    pub after: Vec<Arc<CommandNode>>,
    /// Whether the command ignores the dependencies that its buffers imply.
    pub by_events_alone: bool,
    /// Whether a command that waits for a signal is ordered on its buffers only once the signal is
    /// given.
    pub defers_behind_signals: bool,
    pub is_timed: bool,
    /// Another library's stream, with which the command is ordered.
    pub peer: Option<usize>,
}

/// Starts the commands of one open device. Dropping the scheduler waits for them.
pub(crate) struct Scheduler {
    pub engine: Arc<Engine>,
    recent: Mutex<RecentCommands>,
}

#[derive(Default)]
struct RecentCommands {
    /// Recent commands, oldest first. All unfinished commands are among them.
    all: VecDeque<Arc<CommandNode>>,
    /// Finished nodes, oldest first, which are reused once nothing else holds them.
    spare: VecDeque<Arc<CommandNode>>,
    /// The length of `all` at which the finished commands are removed.
    sweep_at: usize,
    /// The last launches that print or enqueue children.
    heavy: VecDeque<Arc<CommandNode>>,
    /// The last launch that prints. Launches print in order.
    last_print: Option<Arc<CommandNode>>,
}

impl Scheduler {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, recent: Mutex::default() }
    }

    /// Starts a command, and returns its node.
    ///
    /// # Safety
    /// The work stays within the accesses, and holds all memory that its commands name. The
    /// commands are valid for the device.
    pub unsafe fn start(
        &self,
        ordering: &CommandOrdering,
        accesses: BufferAccesses,
        work: CommandWork,
        label: Option<Box<Label>>,
    ) -> Result<Arc<CommandNode>> {
        self.engine.check_alive()?;
        if self.engine.has_vendor_driver() {
            exit::prepare();
        }
        let mut recent = self.recent.lock();
        let node = recent.new_node(&self.engine, ordering.queue.clone());
        let must_be_enqueued = ordering.peer.is_some() || self.engine.is_borrowed;
        let prints = work.prints();
        let is_heavy = prints || matches!(work, CommandWork::Rounds(..));
        let mut task = CommandTask::new(node.clone(), work, ordering, label);
        task.after.extend(
            ordering.after.iter().map(|node| Dependency { node: node.clone(), inherits: true }),
        );

        let is_deferred = ordering.defers_behind_signals
            && ordering.after.iter().any(|node| node.awaits_signal());
        let mut tasks = if is_deferred {
            order::defer(&mut task, accesses)
        } else {
            order::order(&mut task, accesses, ordering.by_events_alone, self.engine.binds_memory)?
        };
        if prints && !ordering.by_events_alone {
            let last_print = recent.last_print.replace(node.clone());
            task.after.extend(last_print.map(|node| Dependency { node, inherits: false }));
        }
        let overdue = recent.add(&node, is_heavy);
        drop(recent);

        tasks.push_back(task);
        task::advance(tasks);
        if must_be_enqueued && node.position().is_none() {
            node.wait();
        }
        for overdue in overdue.into_iter().flatten() {
            overdue.wait_unless_signalled();
        }
        Ok(node)
    }

    /// Waits for a queue's commands, and returns the first of their errors that has not been
    /// reported.
    pub fn finish(&self, queue: &Arc<QueueState>) -> Result<()> {
        let is_open = |node: &&Arc<CommandNode>| node.is_of(queue) && !node.is_finished();
        let open: Vec<_> = self.recent.lock().all.iter().filter(is_open).cloned().collect();
        for node in open.iter().rev() {
            node.wait();
        }
        let failures = queue.failures.lock();
        match failures.iter().find(|(_, failure)| !failure.is_reported()) {
            Some((_, failure)) => Err(failure.report()),
            None => Ok(()),
        }
    }

    /// Waits for the commands of all queues, except those that wait for a signal.
    pub fn drain(&self) {
        let all = self.recent.lock().all.clone();
        for node in all.iter().rev() {
            node.wait_unless_signalled();
        }
    }
}

impl RecentCommands {
    /// Returns a node for a new command, reusing a finished one if possible.
    fn new_node(
        &mut self,
        engine: &Arc<Engine>,
        queue: Option<Arc<QueueState>>,
    ) -> Arc<CommandNode> {
        while let Some(finished) = self.all.pop_front_if(|first| first.is_finished()) {
            if self.spare.len() < MAX_SPARE {
                self.spare.push_back(finished);
            }
        }
        // A buffer holds the last command that used it, so the newest nodes cannot be reused yet.
        while self.spare.len() > MIN_SPARE
            && let Some(mut node) = self.spare.pop_front()
        {
            if let Some(unused) = Arc::get_mut(&mut node) {
                unused.reset(queue);
                return node;
            }
        }
        CommandNode::new(Some(engine.clone()), queue)
    }

    /// Adds a command. Returns the older commands that the caller must wait for, to keep within
    /// [`MAX_UNFINISHED`] and [`MAX_HEAVY`].
    fn add(&mut self, node: &Arc<CommandNode>, is_heavy: bool) -> [Option<Arc<CommandNode>>; 2] {
        self.all.push_back(node.clone());
        let mut overdue = None;
        if self.all.len() >= self.sweep_at.max(MAX_UNFINISHED) {
            self.all.retain(|node| !node.is_finished());
            self.sweep_at = self.all.len() + self.all.len() / 8;
            overdue =
                self.all.len().checked_sub(MAX_UNFINISHED / 2).map(|index| self.all[index].clone());
        }
        let mut overdue_heavy = None;
        if is_heavy {
            self.heavy.push_back(node.clone());
            if self.heavy.len() > MAX_HEAVY {
                overdue_heavy = self.heavy.pop_front();
            }
        }
        [overdue, overdue_heavy]
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.drain();
        self.engine.close();
    }
}

impl QueueState {
    fn add_failure(&self, command: u64, failure: &Arc<Failure>) {
        let mut failures = self.failures.lock();
        failures.retain(|(_, known)| !known.is_reported());
        if !failures.iter().any(|(_, known)| Arc::ptr_eq(known, failure)) {
            let index = failures.partition_point(|&(earlier, _)| earlier < command);
            failures.insert(index, (command, failure.clone()));
            failures.truncate(MAX_FAILURES);
        }
    }
}
