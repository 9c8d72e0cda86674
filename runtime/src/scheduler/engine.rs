//! The engine of an open device: its driver, its streams, and the threads that watch the streams
//! when no other thread waits.

use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use petrary_drivers::fork::Process;
use petrary_drivers::sync::{Condvar, Mutex, MutexGuard};
use petrary_target::{Batching, DeviceInfo};

use super::pool::MemoryPool;
use super::records::ScratchPools;
use super::streams::{DriverRef, StreamPosition, StreamSet, StreamState};
use super::task::{self, CommandTask, DeviceJob, JobSize};
use super::tasks::TaskList;
use crate::device::{DiscoveredDevice, fork};
use crate::error::{Error, Result};
use crate::exit::BusyGuard;
use crate::trace::{self, ExecutionSite};

/// How long a watcher sleeps before it waits for a job. A thread that comes to wait for the job
/// itself hears of its end sooner than through a watcher.
const GRACE: Duration = Duration::from_micros(200);
/// Polling a driver takes time, so it is done once in this many jobs.
const POLL_INTERVAL: u64 = 8;

/// An open device: submits jobs to the driver, and finds out when they complete.
pub(crate) struct Engine {
    pub id: String,
    pub info: DeviceInfo,
    pub binds_memory: bool,
    /// Whether the program also submits to the driver's queue, so that no job may be held back.
    pub is_borrowed: bool,
    pub opened_in: Process,
    pub(super) pool: MemoryPool,
    pub(super) scratch: ScratchPools,
    pub driver: Box<dyn petrary_drivers::DriverDevice>,
    /// The error with which the device was lost.
    lost: OnceLock<Error>,
    state: Mutex<EngineState>,
    /// Wakes the watchers when a job needs watching, or the engine closes.
    watcher_wakeup: Condvar,
}

struct EngineState {
    streams: StreamSet,
    watchers: Vec<JoinHandle<()>>,
    is_closing: bool,
}

impl Engine {
    pub fn open(device: &DiscoveredDevice) -> Result<Arc<Self>> {
        let driver = device.open_driver()?;
        let info = &device.info;
        let state = EngineState {
            streams: StreamSet::new(driver.streams()),
            watchers: Vec::new(),
            is_closing: false,
        };
        Ok(Arc::new(Self {
            id: device.id.clone(),
            binds_memory: info.target.binds_memory(),
            is_borrowed: device.is_borrowed,
            opened_in: Process::current(),
            pool: MemoryPool::default(),
            scratch: ScratchPools::default(),
            info: info.clone(),
            driver,
            lost: OnceLock::new(),
            state: Mutex::new(state),
            watcher_wakeup: Condvar::new(),
        }))
    }

    /// Converts a driver's error, and remembers it if the device is lost.
    pub fn error(&self, error: petrary_drivers::Error) -> Error {
        let error = Error::from_driver(&self.id, error);
        if let Error::DeviceLost { .. } = error {
            _ = self.lost.set(error.clone());
        }
        error
    }

    /// Returns an error in a forked child, which must not touch its parent's driver and locks.
    pub fn check_process(&self) -> Result<()> {
        fork::check(self.opened_in, &self.id)
    }

    /// Returns whether the driver is a vendor's library, which needs care at `fork()` and at exit.
    pub fn has_vendor_driver(&self) -> bool {
        !self.info.capabilities.is_in_process
    }

    /// Records that a vendor's driver is in use. Call this before the driver loads a kernel or
    /// closes.
    pub fn note_use(&self) {
        if self.has_vendor_driver() {
            fork::note_vendor_use();
        }
    }

    pub(super) fn check_alive(&self) -> Result<()> {
        self.lost.get().cloned().map_or(Ok(()), Err)
    }

    fn with_driver<T>(&self, work: impl FnOnce(&DriverRef<'_>) -> T) -> T {
        work(&DriverRef { device: &*self.driver, error: &|error| self.error(error) })
    }

    /// Returns whether a job may wait, to share a submission with later jobs.
    fn may_batch(&self, task: &CommandTask, job: &DeviceJob) -> bool {
        let is_small_enough = match self.info.capabilities.batching {
            Batching::Never => false,
            Batching::WithoutLoops => job.size == JobSize::Small,
            Batching::Always => job.size != JobSize::Large,
        };
        // A timer covers a whole submission. Another library must find the job on the stream.
        is_small_enough && task.clock.is_none() && task.peer.is_none() && !self.is_borrowed
    }

    /// Puts a job on a stream. The tasks that can advance as a result are added to `released`.
    pub(super) fn enqueue(
        self: Arc<Self>,
        mut task: Box<CommandTask>,
        job: DeviceJob,
        released: &mut TaskList,
    ) {
        let may_batch = self.may_batch(&task, &job);
        let node = task.node.clone();
        let prints = job.records.prints();
        let mut state = self.state.lock();
        let streams = &mut state.streams;
        let wants_idle_stream = !may_batch
            && streams.dependencies(&task).iter().all(|&serial| serial == 0)
            && !streams.all.iter().any(StreamState::is_idle);
        if streams.job_count.is_multiple_of(POLL_INTERVAL) || wants_idle_stream {
            self.poll_streams(streams);
        }
        let done = streams.retire();
        let stream = streams.choose(streams.dependencies(&task));
        // The timeline must show a completed job, even if the program exits without waiting.
        let is_traced = task.clock.as_ref().is_some_and(|clock| clock.label.is_some());
        if let Some(clock) = &mut task.clock {
            clock.site = ExecutionSite::OnStream(stream);
        }
        let position = self.with_driver(|driver| streams.add(driver, stream, task, job, may_batch));
        let has_wakers = node.set_position(position, released);
        if has_wakers || prints || is_traced || streams.all[stream].has_batch() {
            self.watch_locked(&mut state, position);
        }
        drop(state);
        release_retired(done, released);
    }

    /// Asks the driver how far each running stream has got.
    fn poll_streams(&self, streams: &mut StreamSet) {
        for index in 0..streams.all.len() {
            if streams.all[index].is_running() {
                self.update_stream(streams, index, self.driver.completed(index));
            }
        }
    }

    /// Records the last fence that a stream has completed, and submits its batch if the stream has
    /// room. An error means that the device is lost.
    fn update_stream(
        &self,
        streams: &mut StreamSet,
        index: usize,
        completed: petrary_drivers::Result<u64>,
    ) {
        match completed {
            Ok(fence) => {
                streams.all[index].completed = streams.all[index].completed.max(fence);
                if !streams.all[index].is_busy() {
                    self.with_driver(|driver| streams.flush(driver, index));
                }
            }
            Err(error) => {
                let message = format!("{}: {error}", self.id);
                streams.abandon(self.lost.get_or_init(|| Error::DeviceLost { message }));
            }
        }
    }

    /// Unlocks the state, and finishes the commands whose jobs have completed.
    fn finish_completed(&self, mut state: MutexGuard<'_, EngineState>) {
        let done = state.streams.retire();
        let mut tasks = TaskList::new();
        drop(state);
        release_retired(done, &mut tasks);
        task::advance(tasks);
    }

    /// Polls the driver, and finishes the commands whose jobs have completed.
    pub(super) fn poll(&self) {
        let mut state = self.state.lock();
        self.poll_streams(&mut state.streams);
        self.finish_completed(state);
    }

    /// Waits for a job to complete. Its command then finishes, on this thread or another.
    pub(super) fn wait(&self, position: StreamPosition) {
        let mut state = self.state.lock();
        let fence = self.with_driver(|driver| state.streams.fence(driver, position));
        if let Some(fence) = fence {
            state.streams.all[position.stream].waiters += 1;
            let outcome =
                MutexGuard::unlocked(&mut state, || self.driver.wait(position.stream, fence));
            state.streams.all[position.stream].waiters -= 1;
            self.update_stream(&mut state.streams, position.stream, outcome.map(|()| fence));
        }
        self.finish_completed(state);
    }

    /// Waits for every job that is on a stream.
    pub(super) fn drain(&self) {
        let ends: Vec<_> =
            self.state.lock().streams.all.iter().map(StreamState::last_serial).collect();
        for (stream, serial) in ends.into_iter().enumerate() {
            self.wait(StreamPosition { stream, serial });
        }
    }

    /// Makes a watcher thread finish the job's command soon after the job completes.
    pub(super) fn watch(self: &Arc<Self>, position: StreamPosition) {
        self.watch_locked(&mut self.state.lock(), position);
    }

    fn watch_locked(
        self: &Arc<Self>,
        state: &mut EngineState,
        StreamPosition { stream: index, serial }: StreamPosition,
    ) {
        let stream = &mut state.streams.all[index];
        stream.watched = stream.watched.max(serial);
        if stream.has_watcher {
            self.watcher_wakeup.notify_all();
            return;
        }
        let engine = self.clone();
        let builder = thread::Builder::new().name(format!("petrary-{}", self.id));
        let watch = move || {
            let mut busy = engine.mark_busy();
            engine.run_watcher(index, &mut busy);
            // This may be the last handle, whose drop closes the driver. `busy` must outlive that.
            drop(engine);
        };
        // If the thread cannot start, the command still finishes once something waits for it.
        let watcher = builder.spawn(watch).ok();
        stream.has_watcher = watcher.is_some();
        state.watchers.extend(watcher);
    }

    /// Keeps the process's exit from tearing down a vendor's driver while this thread uses it.
    fn mark_busy(&self) -> Option<BusyGuard> {
        self.has_vendor_driver().then(BusyGuard::new)
    }

    /// Runs the watcher of one stream. The thread holds `busy`, except while it has nothing to
    /// watch.
    fn run_watcher(&self, index: usize, busy: &mut Option<BusyGuard>) {
        let mut state = self.state.lock();
        // Whether the grace period has passed with no other thread waiting.
        let mut has_slept_alone = false;
        loop {
            let stream = &state.streams.all[index];
            let next = StreamPosition { stream: index, serial: stream.retired + 1 };
            let is_wanted = stream.watched >= next.serial;
            if !is_wanted && state.is_closing {
                state.streams.all[index].has_watcher = false;
                return;
            }
            if !is_wanted {
                has_slept_alone = false;
                *busy = None;
                self.watcher_wakeup.wait(&mut state);
                *busy = self.mark_busy();
                continue;
            }
            let is_alone = stream.waiters == 0;
            if is_alone && has_slept_alone {
                MutexGuard::unlocked(&mut state, || self.wait(next));
                continue;
            }
            has_slept_alone = is_alone;
            MutexGuard::unlocked(&mut state, || thread::sleep(GRACE));
            // Another thread may be waiting for a later job, which may never end.
            if trace::is_on() {
                MutexGuard::unlocked(&mut state, || self.poll());
            }
        }
    }

    /// Waits for the streams, and ends the watcher threads.
    pub(super) fn close(&self) {
        self.note_use();
        self.drain();
        let mut state = self.state.lock();
        state.is_closing = true;
        self.watcher_wakeup.notify_all();
        let watchers = std::mem::take(&mut state.watchers);
        drop(state);
        for watcher in watchers {
            // A waker may have dropped the device on a watcher's own thread.
            if watcher.thread().id() != thread::current().id() {
                // A watcher that panicked has already printed its message.
                _ = watcher.join();
            }
        }
    }
}

/// Reads the timers of retired tasks, and moves the tasks to `released`.
fn release_retired(mut retired: TaskList, released: &mut TaskList) {
    while let Some(mut task) = retired.pop_front() {
        let timer = task.timer.take();
        if let (Some(timer), Some(clock)) = (timer, &mut task.clock) {
            clock.elapsed = timer.elapsed().ok();
        }
        released.push_back(task);
    }
}
