//! The thread pool of a warm-up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use petrary_drivers::fork::Process;
use petrary_drivers::sync::{Condvar, Mutex, MutexGuard};

use super::task::WarmupTask;
use super::{Outcome, Status};
use crate::cache_store::KernelCache;
use crate::error::Error;
use crate::exit::{self, BusyGuard};

/// The stack size of a main thread, which vendors' compilers expect.
const STACK_BYTES: usize = 8 << 20;

/// A warm-up that is running. Dropping it cancels the kernels that have not started, and waits for
/// those that have.
#[must_use = "dropping a warm-up ends it"]
pub struct Warming {
    shared: Arc<WarmupPool>,
    threads: Vec<JoinHandle<()>>,
    started_in: Process,
}

#[derive(Default)]
struct WarmupPool {
    state: Mutex<WarmupState>,
    has_changed: Condvar,
}

/// A task's path in the tree of tasks: the index of each ancestor among its siblings, and then its
/// own. Tasks run in this order, so a source is finished before many more are in memory.
type TaskPath = Vec<usize>;

#[derive(Default)]
struct WarmupState {
    waiting: BTreeMap<TaskPath, WarmupTask>,
    running: usize,
    outcomes: BTreeMap<TaskPath, Outcome>,
    is_given_up: bool,
}

impl Warming {
    pub(super) fn start(tasks: impl Iterator<Item = WarmupTask>, threads: usize) -> Self {
        exit::prepare();
        let shared = Arc::new(WarmupPool::default());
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

    /// Returns the shared state. A forked child has none of the threads, so there the warm-up has
    /// failed.
    fn shared(&self) -> Arc<WarmupPool> {
        if !self.started_in.is_ancestor() {
            return self.shared.clone();
        }
        let error = Error::invalid(
            "it was started before fork(), and continues only in the parent process",
        );
        let failed = WarmupPool::default();
        failed.state.lock().add(&[], std::iter::once(WarmupTask::failed("the warm-up", error)));
        Arc::new(failed)
    }

    /// Returns the number of kernels that are done, and the number that are known. The second grows
    /// as inputs are read.
    pub fn progress(&self) -> (usize, usize) {
        let shared = self.shared();
        let state = shared.state.lock();
        (state.outcomes.len(), state.outcomes.len() + state.running + state.waiting.len())
    }

    /// Waits for at most `time`, and returns whether the warm-up is done.
    pub fn wait_for(&self, time: Duration) -> bool {
        let shared = self.shared();
        let mut state = shared.state.lock();
        shared.has_changed.wait_while_for(&mut state, |state| !state.is_done(), time);
        state.is_done()
    }

    /// Waits until the warm-up is done, and returns the outcomes in the order of the inputs.
    pub fn wait(self) -> Vec<Outcome> {
        let shared = self.shared();
        let mut state = shared.state.lock();
        shared.has_changed.wait_while(&mut state, |state| !state.is_done());
        let mut outcomes = Vec::from_iter(std::mem::take(&mut state.outcomes).into_values());
        for outcome in &mut outcomes {
            fail_if_evicted(outcome);
        }
        outcomes
    }
}

/// Turns an outcome into a failure if its entries were evicted to keep the folder within its limit.
fn fail_if_evicted(outcome: &mut Outcome) {
    let Some(folder) = KernelCache::get().ok().and_then(KernelCache::writable) else { return };
    let is_warm = matches!(outcome.status, Status::Built | Status::Cached);
    if is_warm
        && folder.has_evicted.load(Relaxed)
        && outcome.entries.iter().any(|&id| !folder.has(id))
    {
        let path = folder.path().display();
        let limit = bytesize::ByteSize(folder.limit);
        let message = format!(
            "what was warmed has been evicted from {path}, which holds {limit}; raise \
             PETRARY_CACHE_SIZE"
        );
        outcome.status = Status::Failed(Error::File { message });
    }
}

/// Waits for the threads, since a process may crash if it ends while one is inside a vendor's
/// driver.
impl Drop for Warming {
    fn drop(&mut self) {
        if self.started_in.is_ancestor() {
            std::mem::forget(std::mem::take(&mut self.threads));
            return;
        }
        self.shared.state.lock().is_given_up = true;
        self.shared.has_changed.notify_all();
        for thread in self.threads.drain(..) {
            _ = thread.join();
        }
    }
}

impl WarmupState {
    fn is_done(&self) -> bool {
        self.is_given_up || self.running == 0 && self.waiting.is_empty()
    }

    fn add(&mut self, parent: &[usize], tasks: impl Iterator<Item = WarmupTask>) {
        for (number, task) in tasks.enumerate() {
            let place = [parent, &[number]].concat();
            match task {
                WarmupTask::Done(outcome) => {
                    self.outcomes.insert(place, outcome);
                }
                task => {
                    self.waiting.insert(place, task);
                }
            }
        }
    }
}

impl WarmupPool {
    fn work(&self) {
        let mut state = self.state.lock();
        while !state.is_done() {
            if state.waiting.is_empty() {
                self.has_changed.wait(&mut state);
                continue;
            }
            let _busy = BusyGuard::new();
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
