//! The threads of a warm-up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use petrary_drivers::fork::Process;
use petrary_drivers::sync::{Condvar, Mutex, MutexGuard};

use super::task::Task;
use super::{Outcome, kept};
use crate::error::Error;
use crate::exit::{self, Busy};

/// That of a main thread. Vendors' compilers expect no less.
const STACK_BYTES: usize = 8 << 20;

/// A warm-up that is under way. Dropping it gives up the kernels that have not begun, and waits for
/// those that have.
#[must_use = "dropping a warm-up ends it"]
pub struct Warming {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    started_in: Process,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    has_changed: Condvar,
}

/// The numbers of a task's ancestors among their siblings, and then its own. Tasks are taken in
/// this order, so a source is done with before many more are in memory.
type Place = Vec<usize>;

#[derive(Default)]
struct State {
    waiting: BTreeMap<Place, Task>,
    running: usize,
    outcomes: BTreeMap<Place, Outcome>,
    is_given_up: bool,
}

impl Warming {
    pub(super) fn start(tasks: impl Iterator<Item = Task>, threads: usize) -> Self {
        exit::prepare();
        let shared = Arc::new(Shared::default());
        shared.state.lock().add(&[], tasks);
        let spawn = |_| {
            let shared = shared.clone();
            let thread = thread::Builder::new().name("petrary-warm".into());
            thread.stack_size(STACK_BYTES).spawn(move || shared.work()).ok()
        };
        let threads: Vec<_> = (0..threads).map_while(spawn).collect();
        if threads.is_empty() {
            shared.work();
        }
        Self { shared, threads, started_in: Process::current() }
    }

    /// A forked child has none of the threads, so there the warm-up has failed.
    fn shared(&self) -> Arc<Shared> {
        if !self.started_in.is_ancestor() {
            return self.shared.clone();
        }
        let error =
            Error::invalid("it was started before fork(), and goes on in the parent process alone");
        let failed = Shared::default();
        failed.state.lock().add(&[], std::iter::once(Task::failed("the warm-up", error)));
        Arc::new(failed)
    }

    /// How many kernels are done, and how many are known of. The second number grows as inputs are
    /// read.
    pub fn progress(&self) -> (usize, usize) {
        let shared = self.shared();
        let state = shared.state.lock();
        (state.outcomes.len(), state.outcomes.len() + state.running + state.waiting.len())
    }

    /// Waits no longer than this, and says whether all is done.
    pub fn wait_for(&self, time: Duration) -> bool {
        let shared = self.shared();
        let mut state = shared.state.lock();
        shared.has_changed.wait_while_for(&mut state, |state| !state.is_done(), time);
        state.is_done()
    }

    /// Waits for all, and returns the outcomes in the order of the inputs.
    pub fn wait(self) -> Vec<Outcome> {
        let shared = self.shared();
        let mut state = shared.state.lock();
        shared.has_changed.wait_while(&mut state, |state| !state.is_done());
        let mut outcomes = Vec::from_iter(std::mem::take(&mut state.outcomes).into_values());
        outcomes.iter_mut().for_each(kept::fail_if_evicted);
        outcomes
    }
}

/// A process that ends while a thread is inside a vendor's driver may crash.
impl Drop for Warming {
    fn drop(&mut self) {
        if self.started_in.is_ancestor() {
            return std::mem::forget(std::mem::take(&mut self.threads));
        }
        self.shared.state.lock().is_given_up = true;
        self.shared.has_changed.notify_all();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl State {
    fn is_done(&self) -> bool {
        self.is_given_up || self.running == 0 && self.waiting.is_empty()
    }

    fn add(&mut self, parent: &[usize], tasks: impl Iterator<Item = Task>) {
        for (number, task) in tasks.enumerate() {
            let place = [parent, &[number]].concat();
            match task {
                Task::Done(outcome) => _ = self.outcomes.insert(place, outcome),
                task => _ = self.waiting.insert(place, task),
            }
        }
    }
}

impl Shared {
    fn work(&self) {
        let mut state = self.state.lock();
        while !state.is_done() {
            if state.waiting.is_empty() {
                self.has_changed.wait(&mut state);
                continue;
            }
            let _busy = Busy::new();
            if exit::has_begun() {
                state.is_given_up = true;
                self.has_changed.notify_all();
                return;
            }
            let (place, task) = state.waiting.pop_first().expect("a task is waiting");
            state.running += 1;
            let next = MutexGuard::unlocked(&mut state, || task.run());
            state.running -= 1;
            state.add(&place, next.into_iter());
            self.has_changed.notify_all();
        }
    }
}
