//! Orders commands by the bytes that they use, keeps alive what they need, and carries failures to
//! what depends on them.
//!
//! A command is a [`Node`], which others can wait for, and a [`task::Task`], which is its work.
//! `storage` finds what a new command must follow. A task goes to a stream of its [`Engine`] as
//! soon as all that it follows is on one, since the driver can keep that order; for anything else
//! the host holds it back. Whoever waits drives what it waits for, and threads of the engine watch
//! over the rest.

mod console;
mod engine;
mod event;
mod faults;
mod node;
mod output;
mod pool;
mod records;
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
pub use event::{Event, Signal, Times};
pub(crate) use faults::Reporter;
use node::Failure;
pub(crate) use node::Node;
use petrary_drivers::sync::Mutex;
pub(crate) use pool::Allocation;
pub(crate) use records::{FAULT_STRIDE, Records, Reporters};
pub(crate) use storage::{Access, Accesses, Mode, Storage};
use task::{Dependency, Task};
pub(crate) use task::{Job, Rounds, Work};

use crate::error::Result;
use crate::exit;
use crate::trace::Label;

/// Beyond this many unfinished commands a new one waits, so that memory stays bounded.
const MAX_UNSETTLED: usize = 4096;
/// The same for launches that print or enqueue children, whose memory is large.
const MAX_HEAVY: usize = 8;
/// How many settled commands are kept, so that new ones need no allocation.
const LEAST_SPARE: usize = 16;
const MAX_SPARE: usize = 2048;
/// The failures that a queue keeps for [`Scheduler::finish`].
const MAX_FAILURES: usize = 64;

/// What the handles of one queue share.
#[derive(Default)]
pub(crate) struct QueueState {
    started: AtomicU64,
    /// Each with the number of the first command that had it, in that order.
    failures: Mutex<Vec<(u64, Arc<Failure>)>>,
}

/// How a command is ordered.
#[derive(Clone, Default)]
pub(crate) struct Ordering {
    pub queue: Option<Arc<QueueState>>,
    pub after: Vec<Arc<Node>>,
    pub by_events_alone: bool,
    /// Whether a command that waits for a signal takes its turn on its buffers only once it is free
    /// to run.
    pub defers_behind_signals: bool,
    pub is_timed: bool,
    /// Another library's CUDA stream.
    pub peer: Option<usize>,
}

/// An open device. Dropping it waits for its work.
pub(crate) struct Scheduler {
    pub engine: Arc<Engine>,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    /// Among them are all that have not settled, oldest first.
    all: VecDeque<Arc<Node>>,
    /// Settled ones, oldest first, which serve again once nothing else holds them.
    spare: VecDeque<Arc<Node>>,
    /// The length at which the settled ones are taken out.
    sweep_at: usize,
    heavy: VecDeque<Arc<Node>>,
    last_print: Option<Arc<Node>>,
}

impl Scheduler {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, recent: Mutex::default() }
    }

    /// # Safety
    /// The work keeps to the accesses, and holds all that its commands name; those are valid for
    /// the device.
    pub unsafe fn start(
        &self,
        ordering: &Ordering,
        accesses: Accesses,
        mut work: Work,
        label: Option<Box<Label>>,
    ) -> Result<Arc<Node>> {
        self.engine.check_alive()?;
        if self.engine.has_vendor_driver() {
            exit::prepare();
        }
        let mut recent = self.recent.lock();
        let node = recent.new_node(&self.engine, ordering.queue.clone());
        let must_be_placed = ordering.peer.is_some() || self.engine.is_borrowed;
        let prints = work.prints();
        let is_heavy = work.prints() || matches!(work, Work::Rounds(..));
        if let Work::Device(job) = &mut work {
            job.is_small &= !must_be_placed;
        }
        let mut task = Task::new(node.clone(), work, ordering, label);
        task.after.extend(
            ordering.after.iter().map(|node| Dependency { node: node.clone(), inherits: true }),
        );

        let mut tasks = if ordering.defers_behind_signals
            && ordering.after.iter().any(|node| node.awaits_signal())
        {
            storage::defer(&mut task, accesses)
        } else {
            storage::order(&mut task, accesses, ordering.by_events_alone, self.engine.binds_memory)
        };
        if prints && !ordering.by_events_alone {
            task.after.extend(
                recent
                    .last_print
                    .replace(node.clone())
                    .map(|node| Dependency { node, inherits: false }),
            );
        }
        let overdue = recent.add(&node, is_heavy);
        drop(recent);

        tasks.push_back(task);
        task::advance(tasks);
        if must_be_placed && node.place().is_none() {
            node.wait();
        }
        overdue.into_iter().flatten().for_each(|node| node.wait_unless_signalled());
        Ok(node)
    }

    /// Waits for a queue's commands, and returns the first failure among them that nothing has
    /// returned yet.
    pub fn finish(&self, queue: &Arc<QueueState>) -> Result<()> {
        let is_open = |node: &&Arc<Node>| node.is_of(queue) && !node.is_settled();
        let open: Vec<_> = self.recent.lock().all.iter().filter(is_open).cloned().collect();
        open.iter().rev().for_each(Node::wait);
        let failures = queue.failures.lock();
        failures
            .iter()
            .find(|(_, failure)| !failure.is_reported())
            .map_or(Ok(()), |(_, failure)| Err(failure.report()))
    }

    /// Waits for the commands of all queues, but for those that need a signal.
    pub fn drain(&self) {
        let all = self.recent.lock().all.clone();
        all.iter().rev().for_each(Node::wait_unless_signalled);
    }
}

impl Recent {
    fn new_node(&mut self, engine: &Arc<Engine>, queue: Option<Arc<QueueState>>) -> Arc<Node> {
        while let Some(settled) = self.all.pop_front_if(|first| first.is_settled()) {
            self.spare.extend((self.spare.len() < MAX_SPARE).then_some(settled));
        }
        // A buffer holds the last command that used it, so the newest are left for a while.
        while self.spare.len() > LEAST_SPARE
            && let Some(mut node) = self.spare.pop_front()
        {
            if let Some(unused) = Arc::get_mut(&mut node) {
                unused.renew(queue);
                return node;
            }
        }
        Node::new(Some(engine.clone()), queue)
    }

    /// Returns what the caller should wait for.
    fn add(&mut self, node: &Arc<Node>, is_heavy: bool) -> [Option<Arc<Node>>; 2] {
        self.all.push_back(node.clone());
        let mut overdue = [None, None];
        if self.all.len() >= self.sweep_at.max(MAX_UNSETTLED) {
            self.all.retain(|node| !node.is_settled());
            self.sweep_at = self.all.len() + self.all.len() / 8;
            overdue[0] =
                self.all.len().checked_sub(MAX_UNSETTLED / 2).map(|index| self.all[index].clone());
        }
        if is_heavy {
            self.heavy.push_back(node.clone());
            overdue[1] = (self.heavy.len() > MAX_HEAVY).then(|| self.heavy.pop_front()).flatten();
        }
        overdue
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.drain();
        self.engine.close();
    }
}

impl QueueState {
    fn note(&self, command: u64, failure: &Arc<Failure>) {
        let mut failures = self.failures.lock();
        failures.retain(|(_, known)| !known.is_reported());
        if !failures.iter().any(|(_, known)| Arc::ptr_eq(known, failure)) {
            let place = failures.partition_point(|&(earlier, _)| earlier < command);
            failures.insert(place, (command, failure.clone()));
            failures.truncate(MAX_FAILURES);
        }
    }
}
