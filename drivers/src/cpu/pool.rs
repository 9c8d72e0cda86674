//! Runs each stream's tasks one after another, on all the cores that other streams leave free.
//!
//! There is a seat for each core, and a thread takes one to work. A thread that waits for a fence
//! works too, so that a small launch is done before a sleeping worker would have woken.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::task::Task;
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::{Error, Fence, Fences, MAX_STREAMS, Result, Submission, Timer};

/// Of each worker.
pub const STACK_BYTES: usize = 32 << 20;

/// What a thread that is not ours is trusted to have left.
const GUEST_STACK_BYTES: usize = 16 << 10;

/// How long an idle thread looks out for news before it sleeps.
const PATIENCE: Duration = Duration::from_micros(100);

const MOST_SPARE: usize = 2048;

pub struct Pool {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    seats: usize,
    state: Mutex<State>,
    completed: [AtomicU64; MAX_STREAMS],
    /// Counts the times that there was new work.
    news: AtomicU64,
    has_work: Condvar,
    has_completed: Condvar,
}

#[derive(Default)]
struct State {
    streams: [Stream; MAX_STREAMS],
    free_seats: Vec<usize>,
    /// Workers that will see news without being woken.
    watchers: usize,
    is_closing: bool,
    /// Tasks that have ended, so that new ones need no allocation.
    spare: Vec<Arc<Task>>,
}

impl State {
    fn share(&mut self, task: Task) -> Arc<Task> {
        if let Some(mut spare) = self.spare.pop()
            && let Some(room) = Arc::get_mut(&mut spare)
        {
            *room = task;
            return spare;
        }
        Arc::new(task)
    }
}

#[derive(Default)]
struct Stream {
    /// Only the first may run.
    queue: VecDeque<Entry>,
    submitted: Fence,
}

struct Entry {
    after: Fences,
    tasks: SmallVec<[Arc<Task>; 1]>,
    /// The tasks that have ended.
    done: usize,
    /// The threads within the next.
    workers: usize,
    clock: Option<Arc<Clock>>,
}

#[derive(Default)]
pub struct Clock {
    start: OnceLock<Instant>,
    elapsed: OnceLock<Duration>,
}

impl Timer for Arc<Clock> {
    fn elapsed(&self) -> Result<Duration> {
        Ok(self.elapsed.get().copied().unwrap_or_default())
    }
}

impl Pool {
    pub fn new(cores: usize) -> Result<Self> {
        let state = Mutex::new(State { free_seats: (0..cores).collect(), ..State::default() });
        let mut pool = Self {
            shared: Arc::new(Shared { seats: cores, state, ..Shared::default() }),
            workers: Vec::new(),
        };
        for index in 0..cores {
            let shared = pool.shared.clone();
            let builder =
                thread::Builder::new().name(format!("petrary-cpu-{index}")).stack_size(STACK_BYTES);
            let worker = builder.spawn(move || shared.serve());
            pool.workers.push(
                worker.map_err(|error| Error::Failed(format!("cannot start a thread: {error}")))?,
            );
        }
        Ok(pool)
    }

    pub fn submit(
        &self,
        submission: &Submission<'_>,
        tasks: SmallVec<[Task; 1]>,
        clock: Option<Arc<Clock>>,
    ) -> Fence {
        let mut state = self.shared.state.lock();
        let mut after = submission.after;
        after[submission.stream] = 0;
        let tasks = tasks.into_iter().map(|task| state.share(task)).collect();
        let stream = &mut state.streams[submission.stream];
        stream.submitted += 1;
        stream.queue.push_back(Entry { after, tasks, done: 0, workers: 0, clock });
        let fence = stream.submitted;
        let was_idle = stream.queue.len() == 1;
        if was_idle {
            self.shared.advance(&mut state);
            self.shared.call(&state, 1);
        }
        fence
    }

    pub fn completed(&self, stream: usize) -> Fence {
        self.shared.completed[stream].load(Ordering::Acquire)
    }

    pub fn wait(&self, stream: usize, fence: Fence) {
        let shared = &*self.shared;
        let is_over = || self.completed(stream) >= fence;
        if is_over() {
            return;
        }
        let mut state = shared.state.lock();
        while !is_over() {
            // Another stream's task might keep it for long.
            if shared.work(&mut state, stream, GUEST_STACK_BYTES) {
                continue;
            }
            shared.call(&state, 1);
            if !shared.watch(&mut state, is_over) {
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
            let open = (0..MAX_STREAMS).filter(|&stream| self.open_task(&state, stream).is_some());
            let neglected = open.min_by_key(|&stream| state.streams[stream].queue[0].workers);
            if neglected.is_some_and(|stream| self.work(&mut state, stream, STACK_BYTES)) {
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

    fn may_start(&self, entry: &Entry) -> bool {
        entry
            .after
            .iter()
            .zip(&self.completed)
            .all(|(&fence, completed)| fence <= completed.load(Ordering::Relaxed))
    }

    /// A stream's first task, if it may run and has parts left.
    fn open_task<'a>(&self, state: &'a State, stream: usize) -> Option<&'a Arc<Task>> {
        let entry = state.streams[stream].queue.front().filter(|entry| self.may_start(entry))?;
        entry.tasks.get(entry.done).filter(|task| task.unclaimed() > 0)
    }

    /// Joins in a stream's open task, and returns whether it did.
    fn work(&self, state: &mut MutexGuard<'_, State>, stream: usize, stack_bytes: usize) -> bool {
        let task = self.open_task(state, stream).filter(|task| task.stack_bytes() <= stack_bytes);
        let Some(task) = task.cloned() else { return false };
        let Some(seat) = state.free_seats.pop() else { return false };
        let entry = &mut state.streams[stream].queue[0];
        entry.workers += 1;
        entry.clock.iter().for_each(|clock| _ = clock.start.get_or_init(Instant::now));
        self.call(state, self.open_parts(state).saturating_sub(1));
        // SAFETY: the seat is taken, and the task stays first until its workers have left it.
        MutexGuard::unlocked(state, || unsafe { task.run(seat, self.seats) });
        state.free_seats.push(seat);
        let entry = &mut state.streams[stream].queue[0];
        entry.workers -= 1;
        if entry.workers == 0 {
            entry.done += 1;
            self.advance(state);
        }
        true
    }

    /// Completes the fences that no task is left of.
    fn advance(&self, state: &mut State) {
        let is_over = |entry: &mut Entry| entry.done == entry.tasks.len() && self.may_start(entry);
        let pop = |state: &mut State| {
            (0..MAX_STREAMS)
                .find_map(|index| Some((index, state.streams[index].queue.pop_front_if(is_over)?)))
        };
        while let Some((stream, entry)) = pop(state) {
            state.spare.extend(entry.tasks.into_iter().take(MOST_SPARE - state.spare.len()));
            if let Some(clock) = entry.clock {
                _ = clock.elapsed.set(clock.start.get().map_or(Duration::ZERO, Instant::elapsed));
            }
            self.completed[stream].fetch_add(1, Ordering::Release);
            self.has_completed.notify_all();
        }
    }

    fn open_parts(&self, state: &State) -> u64 {
        (0..MAX_STREAMS)
            .filter_map(|stream| self.open_task(state, stream))
            .map(|task| task.unclaimed())
            .sum()
    }

    /// Calls up to so many workers to the open tasks, as far as there are parts and seats for them.
    fn call(&self, state: &State, workers: u64) {
        let parts = self.open_parts(state);
        let wanted = workers.min(parts).min(state.free_seats.len() as u64) as usize;
        if wanted > 0 {
            self.news.fetch_add(1, Ordering::Relaxed);
            (state.watchers..wanted).all(|_| self.has_work.notify_one_locked());
        }
    }

    /// Lets go of the lock for a short while, and returns whether there is news or the condition
    /// holds.
    fn watch(&self, state: &mut MutexGuard<'_, State>, condition: impl Fn() -> bool) -> bool {
        let seen = self.news.load(Ordering::Relaxed);
        let start = Instant::now();
        let is_over = || condition() || self.news.load(Ordering::Relaxed) != seen;
        MutexGuard::unlocked(state, || {
            while !is_over() && start.elapsed() < PATIENCE {
                thread::yield_now();
            }
            // One more yield gives the thread that submitted a task a head start. If that thread
            // waits for the task, it runs the task itself, which for a small one is faster than
            // handing it to another core.
            if !condition() {
                thread::yield_now();
            }
        });
        is_over()
    }
}
