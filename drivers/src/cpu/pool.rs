//! The thread pool. It runs each stream's tasks one after another, on all the cores that other
//! streams leave free.
//!
//! There is one *slot* for each core, which stands for that core's scratch memory. A thread takes a
//! slot in order to run a task. A thread that waits for a fence runs tasks too, so that a small
//! launch is done before a sleeping worker would have woken.
//!
//! A thread stays with its task to the end. So each stream also has a reserve slot, with which a
//! waiting thread runs a small launch while a large one on another stream has every core.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::memory::SlotScratch;
use super::scratch::{self, ScratchCache};
use super::task::CpuTask;
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::{Error, MAX_STREAMS, Result, StreamFence, StreamFences, Submission, Timer};

/// The stream of the host's reads and writes, which follows those of the device. It only
/// copies, so its reserve slot has no scratch memory.
const HOST_STREAM: usize = MAX_STREAMS;
const STREAMS: usize = MAX_STREAMS + 1;

/// The stack size of each worker thread.
pub const STACK_BYTES: usize = 32 << 20;

/// The stack that a waiting thread of the program is assumed to have left.
const WAITER_STACK_BYTES: usize = 16 << 10;

/// How long an idle thread spins before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(100);

/// How long a worker sleeps before it joins a task on a core that already runs one.
const NAP_TIME: Duration = Duration::from_micros(50);

/// The most finished tasks whose allocations are kept for reuse.
const MAX_SPARE_TASKS: usize = 2048;

/// The worker threads, which end when this is dropped.
pub struct ThreadPool {
    shared: Arc<PoolShared>,
    workers: Vec<JoinHandle<()>>,
}

/// The part of the pool that all its threads share.
#[derive(Default)]
struct PoolShared {
    /// The number of cores. The reserve slots are numbered from here.
    slots: usize,
    state: Mutex<PoolState>,
    scratch: ScratchCache,
    /// The highest completed fence of each stream.
    completed: [AtomicU64; STREAMS],
    /// Increases whenever there is new work. Spinning threads watch it.
    work_epoch: AtomicU64,
    has_work: Condvar,
    has_completed: Condvar,
}

#[derive(Default)]
struct PoolState {
    streams: [CpuStream; STREAMS],
    free_slots: Vec<usize>,
    /// The core of each worker that is spinning, where the system tells.
    spinning_on: Vec<Option<u32>>,
    /// The core on which each running thread began its task, where the system tells.
    running_on: Vec<Option<u32>>,
    /// Whether a worker sleeps with a time limit, after which it frees idle scratch memory.
    has_scratch_timer: bool,
    is_closing: bool,
    /// Tasks that have ended, so that new ones need no allocation.
    spare: Vec<Arc<CpuTask>>,
}

impl PoolState {
    /// Moves a task into an `Arc`, and reuses a spare one if it can.
    fn share(&mut self, task: CpuTask) -> Arc<CpuTask> {
        let spare = self.spare.pop();
        if let Some(mut spare) = spare
            && let Some(room) = Arc::get_mut(&mut spare)
        {
            *room = task;
            return spare;
        }
        Arc::new(task)
    }

    /// Returns the number of workers that will see new work without being woken. One that spins on
    /// the caller's core will not, since it cannot run until the caller's time slice ends.
    fn watching_workers(&self, caller_core: Option<u32>) -> usize {
        self.spinning_on.iter().filter(|&&core| core.is_none() || core != caller_core).count()
    }

    /// Whether a thread on this core could take a slot, but would share the core with another task.
    fn would_share_core(&self, core: Option<u32>) -> bool {
        core.is_some() && !self.free_slots.is_empty() && self.running_on.contains(&core)
    }
}

#[derive(Default)]
struct CpuStream {
    /// The submissions that have not completed. Only the first may run.
    queue: VecDeque<QueuedSubmission>,
    submitted: StreamFence,
}

/// A submission that has not completed.
struct QueuedSubmission {
    /// The fences of other streams that must complete first.
    after: StreamFences,
    tasks: SmallVec<[Arc<CpuTask>; 1]>,
    /// The number of tasks that have ended.
    done: usize,
    /// The number of threads that are running the next task.
    workers: usize,
    clock: Option<Arc<CpuTimer>>,
}

/// The kind of thread that runs a task.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TaskRunner {
    /// One of the pool's threads.
    Worker,
    /// A thread that waits for the task's stream.
    Waiter,
}

/// Times one submission.
#[derive(Default)]
pub struct CpuTimer {
    start: OnceLock<Instant>,
    elapsed: OnceLock<Duration>,
}

impl Timer for Arc<CpuTimer> {
    fn elapsed(&self) -> Result<Duration> {
        Ok(self.elapsed.get().copied().unwrap_or_default())
    }
}

impl ThreadPool {
    pub fn new(cores: usize) -> Result<Self> {
        let state =
            Mutex::new(PoolState { free_slots: (0..cores).collect(), ..PoolState::default() });
        let mut pool = Self {
            shared: Arc::new(PoolShared { slots: cores, state, ..PoolShared::default() }),
            workers: Vec::new(),
        };
        for index in 0..cores {
            let shared = pool.shared.clone();
            let builder =
                thread::Builder::new().name(format!("petrary-cpu-{index}")).stack_size(STACK_BYTES);
            let worker = builder.spawn(move || shared.run_worker());
            pool.workers.push(
                worker.map_err(|error| Error::Failed(format!("cannot start a thread: {error}")))?,
            );
        }
        Ok(pool)
    }

    pub fn cores(&self) -> usize {
        self.shared.slots
    }

    /// Returns scratch memory with at least this many bytes for each slot.
    pub fn scratch(&self, bytes_per_slot: usize) -> Result<Arc<SlotScratch>> {
        let shared = &*self.shared;
        let memory = shared.scratch.get(bytes_per_slot, shared.slots + MAX_STREAMS)?;
        if shared.scratch.has_large() {
            // The waiting thread may run the task alone, and only a worker can set the timer.
            let state = shared.state.lock();
            if !state.has_scratch_timer {
                shared.has_work.notify_one_locked();
            }
        }
        Ok(memory)
    }

    /// Queues the tasks of a submission, and returns its fence.
    pub fn submit(
        &self,
        submission: &Submission<'_>,
        tasks: SmallVec<[CpuTask; 1]>,
        clock: Option<Arc<CpuTimer>>,
    ) -> StreamFence {
        let mut after = submission.after;
        after[submission.stream] = 0;
        self.enqueue(submission.stream, after, tasks, clock)
    }

    /// Copies bytes on all free cores, and returns when that is done.
    ///
    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`].
    pub unsafe fn copy(&self, from: *const u8, to: *mut u8, bytes: usize) {
        let [from, to] = [from, to].map(|pointer| pointer.expose_provenance() as u64);
        // SAFETY: the caller vouches for the ranges until the wait below is over.
        let task = unsafe { CpuTask::copy(from, to, bytes as u64, self.cores()) };
        let fence = self.enqueue(HOST_STREAM, StreamFences::default(), [task], None);
        self.wait(HOST_STREAM, fence);
    }

    fn enqueue(
        &self,
        stream: usize,
        after: StreamFences,
        tasks: impl IntoIterator<Item = CpuTask>,
        clock: Option<Arc<CpuTimer>>,
    ) -> StreamFence {
        let mut state = self.shared.state.lock();
        let tasks = tasks.into_iter().map(|task| state.share(task)).collect();
        let stream = &mut state.streams[stream];
        stream.submitted += 1;
        stream.queue.push_back(QueuedSubmission { after, tasks, done: 0, workers: 0, clock });
        let fence = stream.submitted;
        let was_idle = stream.queue.len() == 1;
        if was_idle {
            self.shared.complete_fences(&mut state);
            self.shared.wake_workers(&state, 1);
        }
        fence
    }

    /// Returns the stream's highest completed fence.
    pub fn completed(&self, stream: usize) -> StreamFence {
        self.shared.completed[stream].load(Ordering::Acquire)
    }

    /// Blocks until the fence has completed, and runs the stream's tasks meanwhile.
    pub fn wait(&self, stream: usize, fence: StreamFence) {
        let shared = &*self.shared;
        let is_over = || self.completed(stream) >= fence;
        if is_over() {
            return;
        }
        let mut state = shared.state.lock();
        while !is_over() {
            // Only this stream's tasks are run, since another's might delay the return for long.
            let has_worked = shared.run_task(&mut state, stream, TaskRunner::Waiter);
            if has_worked {
                continue;
            }
            shared.wake_workers(&state, 1);
            // On a busy machine, yielding would cost this thread another's whole time slice.
            let has_news = shared.spin(&mut state, std::hint::spin_loop, is_over);
            if !has_news {
                shared.has_completed.wait(&mut state);
            }
        }
        shared.wake_workers(&state, 1);
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        state.is_closing = true;
        self.shared.work_epoch.fetch_add(1, Ordering::Relaxed);
        self.shared.has_work.notify_all();
        drop(state);
        for worker in self.workers.drain(..) {
            // A worker that panicked has printed its message already.
            worker.join().ok();
        }
    }
}

impl PoolShared {
    /// The main loop of a worker thread.
    fn run_worker(&self) {
        let mut state = self.state.lock();
        let mut has_napped = false;
        loop {
            let open = (0..STREAMS).filter(|&stream| self.runnable_task(&state, stream).is_some());
            let neglected = open.min_by_key(|&stream| state.streams[stream].queue[0].workers);
            // While the submitting thread still runs, the system may find no idle core for a worker
            // and put it beside another. After a nap, that thread has the slot or has left its core.
            if neglected.is_some() && !has_napped && state.would_share_core(current_core()) {
                self.has_work.wait_for(&mut state, NAP_TIME);
                has_napped = true;
                continue;
            }
            has_napped = false;
            if let Some(stream) = neglected {
                let has_worked = self.run_task(&mut state, stream, TaskRunner::Worker);
                if has_worked {
                    continue;
                }
            }
            // The thread that ends a task goes on with the next, so closing leaves no task behind.
            if state.is_closing {
                return;
            }
            // One core is left to the thread that submits.
            let may_watch =
                state.spinning_on.len() + 1 < state.free_slots.len().max(self.slots.min(2));
            let mut has_news = false;
            if may_watch {
                let core = current_core();
                state.spinning_on.push(core);
                has_news = self.spin(&mut state, thread::yield_now, || false);
                remove_core(&mut state.spinning_on, core);
            }
            if !has_news {
                self.sleep(&mut state);
            }
        }
    }

    /// Sleeps until there may be work. While there is large scratch memory, one worker also wakes
    /// up from time to time, to free it.
    fn sleep(&self, state: &mut MutexGuard<'_, PoolState>) {
        if state.has_scratch_timer || !self.scratch.has_large() {
            return self.has_work.wait(state);
        }
        state.has_scratch_timer = true;
        self.has_work.wait_for(state, scratch::IDLE_TIME);
        MutexGuard::unlocked(state, || self.scratch.free_idle(Instant::now()));
        state.has_scratch_timer = false;
    }

    /// Whether all the fences that the submission follows have completed.
    fn may_start(&self, entry: &QueuedSubmission) -> bool {
        entry
            .after
            .iter()
            .zip(&self.completed)
            .all(|(&fence, completed)| fence <= completed.load(Ordering::Relaxed))
    }

    /// Returns the stream's first task, if that may run and has unclaimed parts.
    fn runnable_task<'a>(&self, state: &'a PoolState, stream: usize) -> Option<&'a Arc<CpuTask>> {
        let entry = state.streams[stream].queue.front().filter(|entry| self.may_start(entry))?;
        entry.tasks.get(entry.done).filter(|task| task.unclaimed() > 0)
    }

    /// Runs parts of the stream's runnable task, with the lock released. Returns `false` if there
    /// is no such task, if it needs more stack than the thread has, or if no slot is free.
    fn run_task(
        &self,
        state: &mut MutexGuard<'_, PoolState>,
        stream: usize,
        runner: TaskRunner,
    ) -> bool {
        let stack_bytes = match runner {
            TaskRunner::Worker => STACK_BYTES,
            TaskRunner::Waiter => WAITER_STACK_BYTES,
        };
        let task =
            self.runnable_task(state, stream).filter(|task| task.stack_bytes() <= stack_bytes);
        let Some(task) = task.cloned() else { return false };
        // A thread in the reserve slot counts among the task's workers, so the slot is free if the
        // task has none.
        let may_use_reserve =
            runner == TaskRunner::Waiter && state.streams[stream].queue[0].workers == 0;
        let slot = match state.free_slots.pop() {
            Some(slot) => slot,
            None if may_use_reserve => self.slots + stream,
            None => return false,
        };
        let entry = &mut state.streams[stream].queue[0];
        entry.workers += 1;
        if let Some(clock) = &entry.clock {
            clock.start.get_or_init(Instant::now);
        }
        self.wake_workers(state, self.unclaimed_parts(state).saturating_sub(1));
        let core = current_core();
        state.running_on.push(core);
        let home = core.map_or(slot, |core| core as usize);
        // SAFETY: this thread has taken the slot, and the task stays first in its stream until its
        // workers have left it.
        MutexGuard::unlocked(state, || unsafe { task.run(slot, home) });
        remove_core(&mut state.running_on, core);
        if slot < self.slots {
            state.free_slots.push(slot);
        }
        let entry = &mut state.streams[stream].queue[0];
        entry.workers -= 1;
        if entry.workers == 0 {
            entry.done += 1;
            self.complete_fences(state);
        }
        true
    }

    /// Completes the fence of each submission whose tasks have all ended.
    fn complete_fences(&self, state: &mut PoolState) {
        let is_over =
            |entry: &mut QueuedSubmission| entry.done == entry.tasks.len() && self.may_start(entry);
        let pop = |state: &mut PoolState| {
            (0..STREAMS)
                .find_map(|index| Some((index, state.streams[index].queue.pop_front_if(is_over)?)))
        };
        while let Some((stream, entry)) = pop(state) {
            // A spare task would keep its scratch memory from being freed.
            if !self.scratch.has_large() {
                state
                    .spare
                    .extend(entry.tasks.into_iter().take(MAX_SPARE_TASKS - state.spare.len()));
            }
            if let Some(clock) = entry.clock {
                _ = clock.elapsed.set(clock.start.get().map_or(Duration::ZERO, Instant::elapsed));
            }
            self.completed[stream].fetch_add(1, Ordering::Release);
            self.has_completed.notify_all();
        }
    }

    /// Returns the number of parts that threads could claim now.
    fn unclaimed_parts(&self, state: &PoolState) -> u64 {
        (0..STREAMS)
            .filter_map(|stream| self.runnable_task(state, stream))
            .map(|task| task.unclaimed())
            .sum()
    }

    /// Wakes up to this many workers, as far as there are unclaimed parts and free slots for them.
    fn wake_workers(&self, state: &PoolState, workers: u64) {
        let parts = self.unclaimed_parts(state);
        let wanted = workers.min(parts).min(state.free_slots.len() as u64) as usize;
        if wanted > 0 {
            self.work_epoch.fetch_add(1, Ordering::Relaxed);
            for _ in state.watching_workers(current_core())..wanted {
                let has_woken = self.has_work.notify_one_locked();
                if !has_woken {
                    break;
                }
            }
        }
    }

    /// Spins for a short while with the lock released, and calls `pause` in each round. Returns
    /// whether there is new work or the condition holds.
    fn spin(
        &self,
        state: &mut MutexGuard<'_, PoolState>,
        pause: fn(),
        condition: impl Fn() -> bool,
    ) -> bool {
        let seen = self.work_epoch.load(Ordering::Relaxed);
        let start = Instant::now();
        let is_over = || condition() || self.work_epoch.load(Ordering::Relaxed) != seen;
        MutexGuard::unlocked(state, || {
            while !is_over() && start.elapsed() < SPIN_TIME {
                pause();
            }
            // One more pause gives the thread that submitted a task a head start. If that thread
            // waits for the task, it runs the task itself, which for a small one is faster than
            // handing it to another core.
            if !condition() {
                pause();
            }
        });
        is_over()
    }
}

/// Removes the entry that this thread has added to a list of cores.
fn remove_core(cores: &mut Vec<Option<u32>>, core: Option<u32>) {
    let own = cores.iter().position(|&other| other == core);
    cores.swap_remove(own.expect("this thread added its core"));
}

/// Returns the core that runs this thread.
#[cfg(target_os = "linux")]
fn current_core() -> Option<u32> {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

#[cfg(not(target_os = "linux"))]
fn current_core() -> Option<u32> {
    None
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::{Command, HostMemory};

    #[test]
    fn a_worker_that_spins_on_the_callers_core_does_not_watch() {
        let on = |spinning_on| PoolState { spinning_on, ..PoolState::default() };
        assert_eq!(on(vec![Some(0), Some(1), Some(2)]).watching_workers(Some(1)), 2);
        assert_eq!(on(vec![None, None]).watching_workers(None), 2);
    }

    #[test]
    fn a_core_is_shared_only_if_it_is_known_and_a_slot_is_free() {
        let with = |free_slots| PoolState {
            free_slots,
            running_on: vec![Some(1), None],
            ..PoolState::default()
        };
        assert!(with(vec![0]).would_share_core(Some(1)));
        assert!(!with(vec![0]).would_share_core(Some(0)));
        assert!(!with(vec![0]).would_share_core(None));
        assert!(!with(vec![]).would_share_core(Some(1)));
    }

    #[test]
    fn a_waiting_thread_runs_its_task_while_other_streams_have_every_core() -> Result<()> {
        let pool = ThreadPool::new(2)?;
        pool.shared.state.lock().free_slots.clear();
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let mut words = [0u32; 4];
            let memory = Arc::new(HostMemory::new(words.as_mut_ptr().cast()));
            let fill = Command::Fill { memory, offset: 0, bytes: 16, word: 7 };
            let mut tasks = SmallVec::new();
            // SAFETY: the words outlive the wait below.
            unsafe { CpuTask::add(&mut tasks, &fill, &pool) }.unwrap();
            pool.wait(
                1,
                pool.submit(&Submission { stream: 1, ..Submission::default() }, tasks, None),
            );
            sender.send(words).unwrap();
        });
        // The limit only turns a hang into a failure.
        assert_eq!(receiver.recv_timeout(Duration::from_secs(120)), Ok([7; 4]));
        Ok(())
    }
}
