//! Runs tasks one after another, each on all cores.
//!
//! There is a seat for each core, and a thread takes one to work. A thread that waits for a fence works too, so that a
//! small launch is done before a sleeping worker would have woken.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::task::Task;
use crate::{Error, Fence, Result};

/// Of each worker.
pub const STACK_BYTES: usize = 32 << 20;

/// What a thread that is not ours is trusted to have left.
const GUEST_STACK_BYTES: usize = 16 << 10;

/// How long an idle thread looks out for news before it sleeps.
const PATIENCE: Duration = Duration::from_micros(100);

pub struct Pool {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    seats: usize,
    state: Mutex<State>,
    completed: AtomicU64,
    /// Counts the times that there was new work.
    news: AtomicU64,
    has_work: Condvar,
    has_completed: Condvar,
}

#[derive(Default)]
struct State {
    /// Each task with the fence of its submission. Only the first may run.
    queue: VecDeque<(Arc<Task>, Fence)>,
    submitted: Fence,
    free_seats: Vec<usize>,
    /// Workers that will see news without being woken.
    watchers: usize,
    is_closing: bool,
}

impl Pool {
    pub fn new(cores: usize) -> Result<Self> {
        let state = Mutex::new(State { free_seats: (0..cores).collect(), ..State::default() });
        let mut pool =
            Self { shared: Arc::new(Shared { seats: cores, state, ..Shared::default() }), workers: Vec::new() };
        for index in 0..cores {
            let shared = pool.shared.clone();
            let builder = thread::Builder::new().name(format!("petrary-cpu-{index}")).stack_size(STACK_BYTES);
            let worker = builder.spawn(move || shared.serve());
            pool.workers.push(worker.map_err(|error| Error::Failed(format!("cannot start a thread: {error}")))?);
        }
        Ok(pool)
    }

    pub fn submit(&self, tasks: Vec<Task>) -> Fence {
        let mut state = self.shared.state.lock();
        state.submitted += 1;
        let (fence, was_idle) = (state.submitted, state.queue.is_empty());
        state.queue.extend(tasks.into_iter().map(|task| (Arc::new(task), fence)));
        if was_idle {
            self.shared.advance(&state);
            self.shared.call(&state, 1);
        }
        fence
    }

    pub fn completed(&self) -> Fence {
        self.shared.completed.load(Ordering::Acquire)
    }

    pub fn wait(&self, fence: Fence) {
        let shared = &*self.shared;
        if self.completed() >= fence {
            return;
        }
        let mut state = shared.state.lock();
        while self.completed() < fence {
            if shared.work(&mut state, GUEST_STACK_BYTES) {
                continue;
            }
            shared.call(&state, 1);
            let has_news = shared.watch(&mut state, || self.completed() >= fence);
            if !has_news {
                shared.has_completed.wait(&mut state);
            }
        }
        shared.call(&state, 1);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        state.is_closing = true;
        self.shared.news.fetch_add(1, Ordering::Relaxed);
        self.shared.has_work.notify_all();
        drop(state);
        for worker in self.workers.drain(..) {
            // A worker that panicked has said so already.
            worker.join().ok();
        }
    }
}

impl Shared {
    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            if self.work(&mut state, STACK_BYTES) {
                continue;
            }
            // Whoever ends a task goes on with the next, so the queue is never left behind.
            if state.is_closing {
                return;
            }
            // One core is left to the thread that submits.
            let may_watch = state.watchers + 1 < state.free_seats.len().max(self.seats.min(2));
            let mut has_news = false;
            if may_watch {
                state.watchers += 1;
                has_news = self.watch(&mut state, || false);
                state.watchers -= 1;
            }
            if !has_news {
                self.has_work.wait(&mut state);
            }
        }
    }

    /// Joins in the first task if it has parts left, and returns whether it did.
    fn work(&self, state: &mut MutexGuard<'_, State>, stack_bytes: usize) -> bool {
        let first = state.queue.front().filter(|(task, _)| task.unclaimed() > 0 && task.stack_bytes() <= stack_bytes);
        let Some(task) = first.map(|(task, _)| task.clone()) else { return false };
        let Some(seat) = state.free_seats.pop() else { return false };
        self.call(state, task.unclaimed().saturating_sub(1));
        // SAFETY: the seat is taken, and the task stays first until all seats are free again.
        MutexGuard::unlocked(state, || unsafe { task.run(seat, self.seats) });
        state.free_seats.push(seat);
        if state.free_seats.len() == self.seats {
            state.queue.pop_front();
            self.advance(state);
        }
        true
    }

    /// Completes the fences that no task is left of.
    fn advance(&self, state: &State) {
        let completed = state.queue.front().map_or(state.submitted, |&(_, fence)| fence - 1);
        if self.completed.swap(completed, Ordering::Release) != completed {
            self.has_completed.notify_all();
        }
    }

    /// Calls up to so many workers to the first task, as far as it has parts and seats for them.
    fn call(&self, state: &State, workers: u64) {
        let parts = state.queue.front().map_or(0, |(task, _)| task.unclaimed());
        let wanted = workers.min(parts).min(state.free_seats.len() as u64) as usize;
        if wanted > 0 {
            self.news.fetch_add(1, Ordering::Relaxed);
            (state.watchers..wanted).all(|_| self.has_work.notify_one());
        }
    }

    /// Lets go of the lock for a short while, and returns whether there is news or the condition holds.
    fn watch(&self, state: &mut MutexGuard<'_, State>, condition: impl Fn() -> bool) -> bool {
        let (seen, start) = (self.news.load(Ordering::Relaxed), Instant::now());
        let is_over = || condition() || self.news.load(Ordering::Relaxed) != seen;
        MutexGuard::unlocked(state, || {
            while !is_over() && start.elapsed() < PATIENCE {
                thread::yield_now();
            }
        });
        is_over()
    }
}
