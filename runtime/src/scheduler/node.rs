//! A command's progress, and the ways to wait for it.

use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use petrary_drivers::fork::{PerProcess, Process};
use petrary_drivers::sync::{Condvar, Mutex};
use smallvec::{SmallVec, smallvec};

use super::QueueState;
use super::engine::Engine;
use super::pool::DeviceAllocation;
use super::streams::StreamPosition;
use super::task::{self, CommandTask};
use super::tasks::TaskList;
use crate::error::{Error, Result};
use crate::trace::Times;

/// The half of a command that events, buffers and later commands hold, and can wait for.
pub(crate) struct CommandNode {
    /// The command's device. Signals and moves between devices have none.
    engine: Option<Arc<Engine>>,
    /// The command's queue, and its number in that queue.
    queue: Option<(Arc<QueueState>, u64)>,
    /// The position of the command's job, once that is on a stream.
    position: OnceLock<StreamPosition>,
    outcome: OnceLock<CommandOutcome>,
    started_in: Process,
    /// Whether this is a signal, or a command that waits for one and is not yet ordered on its
    /// buffers.
    awaits_signal: AtomicBool,
    state: Mutex<NodeState>,
    has_changed: Condvar,
}

#[derive(Default)]
pub(super) struct CommandOutcome {
    pub failure: Option<Arc<Failure>>,
    pub times: Option<Times>,
    /// Whether the user asked for the times. They may have been taken for the timeline alone.
    pub shows_times: bool,
}

#[derive(Default)]
struct NodeState {
    stage: CommandStage,
    /// Counts the changes of stage.
    version: u64,
    /// The tasks that are parked until the next change of stage.
    parked: TaskList,
    wakers: Vec<Waker>,
    /// The memory of the finished task, for the next command that reuses this node.
    task_memory: Option<Box<MaybeUninit<CommandTask>>>,
}

#[derive(Clone, Default)]
enum CommandStage {
    /// A thread is advancing the task, or the command has finished.
    #[default]
    Active,
    /// The task is parked on this dependency.
    Parked(Arc<CommandNode>),
    /// The command's job is on a stream.
    Enqueued,
    /// The node is a signal, which only the user can finish.
    Unsignalled,
}

/// An error, shared by the command that failed and all commands that depend on it.
pub(super) struct Failure {
    error: Error,
    is_reported: AtomicBool,
}

fn numbered(queue: Arc<QueueState>) -> (Arc<QueueState>, u64) {
    let number = queue.started.fetch_add(1, Relaxed);
    (queue, number)
}

impl CommandNode {
    pub(super) fn new(engine: Option<Arc<Engine>>, queue: Option<Arc<QueueState>>) -> Arc<Self> {
        Arc::new(Self {
            engine,
            queue: queue.map(numbered),
            position: OnceLock::new(),
            outcome: OnceLock::new(),
            started_in: Process::current(),
            awaits_signal: AtomicBool::new(false),
            state: Mutex::default(),
            has_changed: Condvar::new(),
        })
    }

    /// Resets a finished node for a new command on the same engine.
    pub(super) fn reset(&mut self, queue: Option<Arc<QueueState>>) {
        self.queue = queue.map(numbered);
        self.position = OnceLock::new();
        self.outcome = OnceLock::new();
    }

    pub(super) fn take_task_memory(&self) -> Option<Box<MaybeUninit<CommandTask>>> {
        self.state.lock().task_memory.take()
    }

    /// Returns the node of a new signal.
    pub fn signal() -> Arc<Self> {
        let node = Self::new(None, None);
        node.state.lock().stage = CommandStage::Unsignalled;
        node.set_awaits_signal(true);
        node
    }

    /// Finishes a signal, with an error if it is cancelled, and advances the commands that wait for
    /// it.
    pub fn finish_signal(&self, error: Option<Error>) {
        let outcome =
            CommandOutcome { failure: error.map(Failure::new), ..CommandOutcome::default() };
        let mut released = TaskList::new();
        self.finish(outcome, None, &mut released);
        task::advance(released);
    }

    pub(super) fn awaits_signal(&self) -> bool {
        self.awaits_signal.load(Relaxed) && !self.is_finished()
    }

    pub(super) fn set_awaits_signal(&self, awaits: bool) {
        self.awaits_signal.store(awaits, Relaxed);
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        self.engine.as_ref().expect("work for a device has one")
    }

    /// Returns whether the command may use this memory: it runs on the memory's device, or on none.
    pub(super) fn may_use(&self, allocation: &DeviceAllocation) -> bool {
        self.engine.as_ref().is_none_or(|engine| allocation.is_on(engine))
    }

    pub(super) fn is_of(&self, queue: &Arc<QueueState>) -> bool {
        self.queue.as_ref().is_some_and(|(own, _)| Arc::ptr_eq(own, queue))
    }

    pub(super) fn position(&self) -> Option<StreamPosition> {
        self.position.get().copied()
    }

    /// Returns whether the job is on one of this engine's streams, so that the driver can order
    /// later jobs after it.
    pub(super) fn is_enqueued_on(&self, engine: &Arc<Engine>) -> bool {
        self.position.get().is_some() && Arc::ptr_eq(self.engine(), engine)
    }

    /// Returns whether this process was forked while the command ran, so that it never finishes
    /// here.
    pub(super) fn was_interrupted_by_fork(&self) -> bool {
        self.started_in.is_ancestor() && self.outcome.get().is_none()
    }

    fn outcome(&self) -> Option<&CommandOutcome> {
        static INTERRUPTED: PerProcess<CommandOutcome> = PerProcess::new();
        if !self.was_interrupted_by_fork() {
            return self.outcome.get();
        }
        Some(INTERRUPTED.get_or_init(|| {
            let message = "the parent process had not waited for a command when it called fork(), \
                so the child lacks that command's results";
            let failure = Failure::new(Error::DeviceLost { message: message.into() });
            CommandOutcome { failure: Some(failure), ..CommandOutcome::default() }
        }))
    }

    pub fn is_finished(&self) -> bool {
        self.outcome.get().is_some() || self.started_in.is_ancestor()
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.outcome.get().is_some_and(|outcome| outcome.failure.is_none())
    }

    /// Returns whether the command has failed with an error that the program has been given.
    pub fn has_reported_failure(&self) -> bool {
        self.failure().is_some_and(|failure| failure.is_reported())
    }

    pub(super) fn failure(&self) -> Option<&Arc<Failure>> {
        self.outcome()?.failure.as_ref()
    }

    pub(super) fn times(&self) -> Option<Times> {
        self.outcome.get()?.times
    }

    /// Returns the command's times, if the user asked for them.
    pub fn shown_times(&self) -> Option<Times> {
        self.outcome.get().filter(|outcome| outcome.shows_times)?.times
    }

    /// Returns a finished command's result, and marks any failure as reported.
    pub fn result(&self) -> Result<()> {
        self.failure().map_or(Ok(()), |failure| Err(failure.report()))
    }

    fn set_stage(&self, state: &mut NodeState, stage: CommandStage) {
        state.stage = stage;
        state.version += 1;
        self.has_changed.notify_all();
    }

    /// Parks a task until this node's next change of stage. Returns the task if it need not wait
    /// any more.
    pub(super) fn park(self: &Arc<Self>, task: Box<CommandTask>) -> Option<Box<CommandTask>> {
        task.node.set_stage(&mut task.node.state.lock(), CommandStage::Parked(self.clone()));
        let mut state = self.state.lock();
        if task.is_free_of(self) {
            return Some(task);
        }
        state.parked.push_back(task);
        drop(state);
        self.request_watcher();
        None
    }

    /// Records that the job is on a stream, and releases the parked tasks. Returns whether a future
    /// waits for the command.
    pub(super) fn set_position(&self, position: StreamPosition, released: &mut TaskList) -> bool {
        let mut state = self.state.lock();
        _ = self.position.set(position);
        self.set_stage(&mut state, CommandStage::Enqueued);
        released.append(&mut state.parked);
        !state.wakers.is_empty()
    }

    /// Finishes the command: stores its outcome, releases the parked tasks, and wakes the futures.
    pub(super) fn finish(
        &self,
        outcome: CommandOutcome,
        task_memory: Option<Box<MaybeUninit<CommandTask>>>,
        released: &mut TaskList,
    ) {
        // The commands that wait for an inherited signal are the parent process's to run.
        if self.started_in.is_ancestor() {
            return;
        }
        if let (Some(failure), Some((queue, number))) = (&outcome.failure, &self.queue) {
            queue.add_failure(*number, failure);
        }
        let mut state = self.state.lock();
        _ = self.outcome.set(outcome);
        state.task_memory = task_memory;
        self.set_stage(&mut state, CommandStage::Active);
        released.append(&mut state.parked);
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        for waker in wakers {
            // A panic must not keep this thread from its other commands and wakers. The panic hook
            // has printed the message.
            _ = panic::catch_unwind(AssertUnwindSafe(|| waker.wake()));
        }
    }

    fn request_watcher(&self) {
        if let Some(position) = self.position() {
            self.engine().watch(position);
        }
    }

    /// Returns whether the command has finished. If not, the waker is woken when it does.
    pub fn poll(&self, waker: Option<&Waker>) -> bool {
        if self.started_in.is_ancestor() {
            return true;
        }
        if !self.is_finished() && self.position.get().is_some() {
            self.engine().poll();
        }
        let mut state = self.state.lock();
        if let Some(waker) = waker
            && !self.is_finished()
        {
            if !state.wakers.iter().any(|known| known.will_wake(waker)) {
                state.wakers.push(waker.clone());
            }
            drop(state);
            self.request_watcher();
        }
        self.is_finished()
    }

    pub fn wait(self: &Arc<Self>) {
        self.wait_through_dependencies(true);
    }

    /// Like [`Self::wait`], but gives up at a signal, which this very thread may be about to give.
    pub fn wait_unless_signalled(self: &Arc<Self>) {
        self.wait_through_dependencies(false);
    }

    /// Waits for the command, by first waiting for whichever dependency it is parked on.
    fn wait_through_dependencies(self: &Arc<Self>, waits_for_signals: bool) {
        if self.started_in.is_ancestor() {
            return;
        }
        // The chain of nodes being waited for, each with the version at which this thread last
        // acted on it.
        let mut path: SmallVec<[_; 2]> = smallvec![(self.clone(), None)];
        while let Some((node, seen_version)) = path.last_mut() {
            let mut state = node.state.lock();
            let is_new = *seen_version != Some(state.version);
            *seen_version = Some(state.version);
            match state.stage.clone() {
                _ if node.is_finished() => {
                    drop(state);
                    path.pop();
                }
                CommandStage::Unsignalled if !waits_for_signals => return,
                CommandStage::Parked(blocker) if is_new => {
                    drop(state);
                    path.push((blocker, None));
                }
                CommandStage::Enqueued if is_new => {
                    drop(state);
                    if let Some(position) = node.position() {
                        node.engine().wait(position);
                    }
                }
                _ => node.has_changed.wait(&mut state),
            }
        }
    }
}

impl Failure {
    pub fn new(error: Error) -> Arc<Self> {
        Arc::new(Self { error, is_reported: AtomicBool::new(false) })
    }

    /// Returns whether the failure cancels dependent commands. A fault only skips one operation, so
    /// they can still run after it.
    pub fn cancels(&self) -> bool {
        !matches!(self.error, Error::Fault { .. })
    }

    /// Returns the error without marking it as reported.
    pub fn error(&self) -> &Error {
        &self.error
    }

    pub fn is_reported(&self) -> bool {
        self.is_reported.load(Relaxed)
    }

    /// Returns the error for the user, and marks it as reported.
    pub fn report(&self) -> Error {
        self.is_reported.store(true, Relaxed);
        self.error.clone()
    }
}
