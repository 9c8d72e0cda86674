//! How a command is getting on, and the ways to wait for it.

use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use petrary_drivers::fork::{PerProcess, Process};
use petrary_drivers::sync::{Condvar, Mutex};
use smallvec::{SmallVec, smallvec};

use super::streams::Place;
use super::task::{Task, Tasks};
use super::{Engine, QueueState, Times};
use crate::error::{Error, Result};

pub(crate) struct Node {
    /// A signal has none, and nor has a move between devices.
    engine: Option<Arc<Engine>>,
    /// With its number there.
    queue: Option<(Arc<QueueState>, u64)>,
    place: OnceLock<Place>,
    outcome: OnceLock<Outcome>,
    started_in: Process,
    /// Whether it is a signal, or follows one and has yet to take its turn on its buffers.
    awaits_signal: AtomicBool,
    state: Mutex<State>,
    has_changed: Condvar,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub failure: Option<Arc<Failure>>,
    pub times: Option<Times>,
    /// Not so if they were taken for the timeline alone.
    pub shows_times: bool,
}

#[derive(Default)]
struct State {
    stage: Stage,
    /// Counts the changes of stage.
    version: u64,
    /// They are held until the next change.
    followers: Tasks,
    wakers: Vec<Waker>,
    /// Where its task was, for that of the command which takes its place.
    room: Option<Box<MaybeUninit<Task>>>,
}

#[derive(Clone, Default)]
enum Stage {
    /// Some thread has the task in hand, or it is over.
    #[default]
    Busy,
    Held(Arc<Node>),
    Placed,
    /// Only the user can end it.
    Unsignalled,
}

/// Shared by the command that failed and all that depend on it.
pub(super) struct Failure {
    error: Error,
    is_reported: AtomicBool,
}

fn numbered(queue: Arc<QueueState>) -> (Arc<QueueState>, u64) {
    let number = queue.started.fetch_add(1, Relaxed);
    (queue, number)
}

impl Node {
    pub(super) fn new(engine: Option<Arc<Engine>>, queue: Option<Arc<QueueState>>) -> Arc<Self> {
        let (place, outcome, started_in, awaits_signal, state, has_changed) = Default::default();
        Arc::new(Self {
            engine,
            queue: queue.map(numbered),
            place,
            outcome,
            started_in,
            awaits_signal,
            state,
            has_changed,
        })
    }

    /// Makes it a new command's, on the same engine.
    pub(super) fn renew(&mut self, queue: Option<Arc<QueueState>>) {
        (self.queue, self.place, self.outcome) =
            (queue.map(numbered), OnceLock::new(), OnceLock::new());
    }

    pub(super) fn take_room(&self) -> Option<Box<MaybeUninit<Task>>> {
        self.state.lock().room.take()
    }

    pub(super) fn signal() -> Arc<Self> {
        let node = Self::new(None, None);
        node.state.lock().stage = Stage::Unsignalled;
        node.set_awaits_signal(true);
        node
    }

    pub(super) fn awaits_signal(&self) -> bool {
        self.awaits_signal.load(Relaxed) && !self.is_settled()
    }

    pub(super) fn set_awaits_signal(&self, awaits: bool) {
        self.awaits_signal.store(awaits, Relaxed);
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        self.engine.as_ref().expect("work for a device has one")
    }

    pub(super) fn is_of(&self, queue: &Arc<QueueState>) -> bool {
        self.queue.as_ref().is_some_and(|(own, _)| Arc::ptr_eq(own, queue))
    }

    pub(super) fn place(&self) -> Option<Place> {
        self.place.get().copied()
    }

    /// Whether the driver can have a job of this engine follow it.
    pub(super) fn is_placed_on(&self, engine: &Arc<Engine>) -> bool {
        self.place.get().is_some() && Arc::ptr_eq(self.engine(), engine)
    }

    /// Whether this process was forked while the command was under way, so that it will never end
    /// here.
    pub(super) fn was_cut_off(&self) -> bool {
        self.started_in.is_ancestor() && self.outcome.get().is_none()
    }

    fn outcome(&self) -> Option<&Outcome> {
        static CUT_OFF: PerProcess<Outcome> = PerProcess::new();
        if !self.was_cut_off() {
            return self.outcome.get();
        }
        Some(CUT_OFF.get_or_init(|| {
            let message = "the parent process had not waited for a command when it called fork(), \
                so the child lacks that command's results";
            let failure = Failure::new(Error::DeviceLost { message: message.into() });
            Outcome { failure: Some(failure), ..Outcome::default() }
        }))
    }

    pub fn is_settled(&self) -> bool {
        self.outcome.get().is_some() || self.started_in.is_ancestor()
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.outcome.get().is_some_and(|outcome| outcome.failure.is_none())
    }

    pub(super) fn failure(&self) -> Option<&Arc<Failure>> {
        self.outcome()?.failure.as_ref()
    }

    pub(super) fn times(&self) -> Option<Times> {
        self.outcome.get()?.times
    }

    pub(super) fn shown_times(&self) -> Option<Times> {
        self.outcome.get().filter(|outcome| outcome.shows_times)?.times
    }

    /// For the user, once it has settled.
    pub fn result(&self) -> Result<()> {
        self.failure().map_or(Ok(()), |failure| Err(failure.report()))
    }

    fn enter(&self, state: &mut State, stage: Stage) {
        (state.stage, state.version) = (stage, state.version + 1);
        self.has_changed.notify_all();
    }

    /// Holds a task back until this has moved on. Gives it back if it has already.
    pub(super) fn hold(self: &Arc<Self>, task: Box<Task>) -> Option<Box<Task>> {
        task.node.enter(&mut task.node.state.lock(), Stage::Held(self.clone()));
        let mut state = self.state.lock();
        if task.may_pass(self) {
            return Some(task);
        }
        state.followers.push_back(task);
        drop(state);
        self.call_for_watch();
        None
    }

    /// Returns whether a future waits for it.
    pub(super) fn note_placed(&self, place: Place, released: &mut Tasks) -> bool {
        let mut state = self.state.lock();
        _ = self.place.set(place);
        self.enter(&mut state, Stage::Placed);
        released.append(&mut state.followers);
        !state.wakers.is_empty()
    }

    pub(super) fn settle(
        &self,
        outcome: Outcome,
        room: Option<Box<MaybeUninit<Task>>>,
        released: &mut Tasks,
    ) {
        // What follows an inherited signal is the parent's to run.
        if self.started_in.is_ancestor() {
            return;
        }
        if let (Some(failure), Some((queue, number))) = (&outcome.failure, &self.queue) {
            queue.note(*number, failure);
        }
        let mut state = self.state.lock();
        (_, state.room) = (self.outcome.set(outcome), room);
        self.enter(&mut state, Stage::Busy);
        released.append(&mut state.followers);
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        for waker in wakers {
            // This thread has other commands to settle and other tasks to wake. The panic hook has
            // told the user.
            _ = panic::catch_unwind(AssertUnwindSafe(|| waker.wake()));
        }
    }

    fn call_for_watch(&self) {
        self.place.get().inspect(|&&place| self.engine().watch(place));
    }

    /// Returns whether it has settled. If not, the waker will be woken when it has.
    pub(super) fn poll(&self, waker: Option<&Waker>) -> bool {
        if self.started_in.is_ancestor() {
            return true;
        }
        if !self.is_settled() && self.place.get().is_some() {
            self.engine().poll();
        }
        let mut state = self.state.lock();
        if let Some(waker) = waker.filter(|_| !self.is_settled()) {
            if !state.wakers.iter().any(|known| known.will_wake(waker)) {
                state.wakers.push(waker.clone());
            }
            drop(state);
            self.call_for_watch();
        }
        self.is_settled()
    }

    pub fn wait(self: &Arc<Self>) {
        self.drive(true);
    }

    /// Gives up on meeting a signal, which this very thread may be going to give.
    pub(super) fn wait_unless_signalled(self: &Arc<Self>) {
        self.drive(false);
    }

    /// Waits for whatever holds it back, and then for itself.
    fn drive(self: &Arc<Self>, waits_for_signals: bool) {
        if self.started_in.is_ancestor() {
            return;
        }
        // Each with the version at which this thread has done what it could for it.
        let mut path: SmallVec<[_; 2]> = smallvec![(self.clone(), None)];
        while let Some((node, helped)) = path.last_mut() {
            let mut state = node.state.lock();
            let is_new = helped.replace(state.version) != Some(state.version);
            match state.stage.clone() {
                _ if node.is_settled() => {
                    drop(state);
                    path.pop();
                }
                Stage::Unsignalled if !waits_for_signals => return,
                Stage::Held(blocker) if is_new => {
                    drop(state);
                    path.push((blocker, None));
                }
                Stage::Placed if is_new => {
                    drop(state);
                    node.place.get().inspect(|&&place| node.engine().wait(place));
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

    /// A block's fault skips one step and no more, so what follows it can still run.
    pub fn cancels(&self) -> bool {
        !matches!(self.error, Error::Fault { .. })
    }

    /// Unlike [`Failure::report`], it does not count as telling the user.
    pub fn error(&self) -> &Error {
        &self.error
    }

    pub fn is_reported(&self) -> bool {
        self.is_reported.load(Relaxed)
    }

    pub fn report(&self) -> Error {
        self.is_reported.store(true, Relaxed);
        self.error.clone()
    }
}
