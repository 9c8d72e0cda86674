//! An open device: its driver, its streams, and the threads that watch those when nobody waits.

use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use petrary_drivers::Adapter;
use petrary_drivers::fork::Process;
use petrary_drivers::sync::{Condvar, Mutex, MutexGuard};
use petrary_target::{Batching, DeviceInfo};

use super::pool::Pool;
use super::records::Spares;
use super::streams::{Driver, Place, Stream, Streams};
use super::task::{self, Job, Task, Tasks};
use crate::device::fork;
use crate::error::{Error, Result};
use crate::exit::Busy;
use crate::program::Loader;
use crate::trace::{self, Ran, Span};

/// A watcher lets this long pass first, since a thread that comes to wait gets there sooner on its
/// own.
const GRACE: Duration = Duration::from_micros(200);
/// Asking a driver what has completed takes time, so it is done once in this many jobs.
const POLL_INTERVAL: u64 = 8;

pub(crate) struct Engine {
    pub id: String,
    pub info: DeviceInfo,
    pub binds_memory: bool,
    /// Whether the program submits to the same queue itself, so that no job may be left for later.
    pub is_borrowed: bool,
    pub opened_in: Process,
    pub loader: Loader,
    pub(super) pool: Pool,
    pub(super) spares: Spares,
    pub driver: Box<dyn petrary_drivers::DriverDevice>,
    lost: OnceLock<Error>,
    state: Mutex<State>,
    has_news: Condvar,
}

struct State {
    streams: Streams,
    watchers: Vec<JoinHandle<()>>,
    is_closing: bool,
}

impl Engine {
    pub fn open(
        id: &str,
        adapter: &dyn Adapter,
        info: &DeviceInfo,
        is_borrowed: bool,
    ) -> Result<Arc<Self>> {
        let span = tracing::info_span!(target: "petrary::device", "open", id, name = info.name);
        let _span = Span::begin("device", format_args!("open {id}"), span);
        let driver = adapter.open(info).map_err(|error| Error::of_driver(id, error))?;
        let state = State {
            streams: Streams::new(driver.streams()),
            watchers: Vec::new(),
            is_closing: false,
        };
        Ok(Arc::new(Self {
            id: id.into(),
            binds_memory: info.target.binds_memory(),
            is_borrowed,
            opened_in: Process::current(),
            loader: Loader::default(),
            pool: Pool::default(),
            spares: Spares::default(),
            info: info.clone(),
            driver,
            lost: OnceLock::new(),
            state: Mutex::new(state),
            has_news: Condvar::new(),
        }))
    }

    pub fn error(&self, error: petrary_drivers::Error) -> Error {
        let error = Error::of_driver(&self.id, error);
        if let Error::DeviceLost { .. } = error {
            _ = self.lost.set(error.clone());
        }
        error
    }

    /// Fails in a forked child, which must leave its parent's driver and locks alone.
    pub fn check_process(&self) -> Result<()> {
        fork::check(self.opened_in, &self.id)
    }

    /// Whether its driver is a vendor's library, which needs care at `fork()` and at the exit.
    pub fn has_vendor_driver(&self) -> bool {
        !self.info.capabilities.is_in_process
    }

    /// To be called before the driver loads a kernel or closes.
    pub fn note_use(&self) {
        if self.has_vendor_driver() {
            fork::note_vendor_use();
        }
    }

    pub(super) fn check_alive(&self) -> Result<()> {
        self.lost.get().cloned().map_or(Ok(()), Err)
    }

    fn with_driver<T>(&self, work: impl FnOnce(&Driver<'_>) -> T) -> T {
        work(&Driver { device: &*self.driver, error: &|error| self.error(error) })
    }

    pub(super) fn place(self: Arc<Self>, mut task: Box<Task>, mut job: Job, released: &mut Tasks) {
        job.is_small &= self.info.capabilities.batching != Batching::Never;
        let node = task.node.clone();
        let prints = job.records.output.is_some();
        let mut state = self.state.lock();
        let streams = &mut state.streams;
        let is_crowded = streams.followed(&task).iter().all(|&serial| serial == 0)
            && !streams.all.iter().any(Stream::is_idle);
        let must_ask = streams.placed.is_multiple_of(POLL_INTERVAL) || is_crowded && !job.is_small;
        if must_ask {
            self.ask(streams);
        }
        let done = streams.retire();
        let stream = streams.choose(streams.followed(&task));
        // The timeline must hear of a job that completes, even if the program exits without waiting
        // for it.
        let is_traced = task.clock.as_ref().is_some_and(|clock| clock.label.is_some());
        task.clock.iter_mut().for_each(|clock| clock.ran = Ran::OnStream(stream));
        let place = self.with_driver(|driver| streams.add(driver, stream, task, job));
        if node.note_placed(place, released)
            || prints
            || is_traced
            || streams.all[stream].has_batch()
        {
            self.watch_locked(&mut state, place);
        }
        drop(state);
        self.release(done, released);
    }

    fn ask(&self, streams: &mut Streams) {
        for index in 0..streams.all.len() {
            if streams.all[index].is_running() {
                self.note(streams, index, self.driver.completed(index));
            }
        }
    }

    fn note(&self, streams: &mut Streams, index: usize, completed: petrary_drivers::Result<u64>) {
        match completed {
            Ok(fence) => {
                streams.all[index].completed = streams.all[index].completed.max(fence);
                if !streams.all[index].is_busy() {
                    self.with_driver(|driver| streams.flush(driver, index));
                }
            }
            Err(error) => streams
                .abandon(self.lost.get_or_init(|| Error::DeviceLost {
                    message: format!("{}: {error}", self.id),
                })),
        }
    }

    fn release(&self, mut done: Tasks, released: &mut Tasks) {
        while let Some(mut task) = done.pop_front() {
            if let (Some(timer), Some(clock)) = (task.timer.take(), &mut task.clock) {
                clock.elapsed = timer.elapsed().ok();
            }
            released.push_back(task);
        }
    }

    fn settle(&self, mut state: MutexGuard<'_, State>) {
        let done = state.streams.retire();
        let mut tasks = Tasks::new();
        drop(state);
        self.release(done, &mut tasks);
        task::advance(tasks);
    }

    /// Settles the jobs that have completed.
    pub(super) fn poll(&self) {
        let mut state = self.state.lock();
        self.ask(&mut state.streams);
        self.settle(state);
    }

    /// Waits for a job to complete. It then settles, on this thread or another.
    pub(super) fn wait(&self, place: Place) {
        let mut state = self.state.lock();
        if let Some(fence) = self.with_driver(|driver| state.streams.fence(driver, place)) {
            state.streams.all[place.stream].waiters += 1;
            let outcome =
                MutexGuard::unlocked(&mut state, || self.driver.wait(place.stream, fence));
            state.streams.all[place.stream].waiters -= 1;
            self.note(&mut state.streams, place.stream, outcome.map(|()| fence));
        }
        self.settle(state);
    }

    /// Waits for every job that is on a stream.
    pub(super) fn drain(&self) {
        let ends: Vec<_> = self.state.lock().streams.all.iter().map(Stream::last_serial).collect();
        ends.into_iter()
            .enumerate()
            .for_each(|(stream, serial)| self.wait(Place { stream, serial }));
    }

    /// Sees to it that a job settles soon after it completes.
    pub(super) fn watch(self: &Arc<Self>, place: Place) {
        self.watch_locked(&mut self.state.lock(), place);
    }

    fn watch_locked(self: &Arc<Self>, state: &mut State, Place { stream: index, serial }: Place) {
        let stream = &mut state.streams.all[index];
        stream.watched = stream.watched.max(serial);
        if stream.has_watcher {
            self.has_news.notify_all();
            return;
        }
        let engine = self.clone();
        let builder = thread::Builder::new().name(format!("petrary-{}", self.id));
        let watch = move || {
            let mut busy = engine.mark_busy();
            engine.keep_watch(index, &mut busy);
            // This may be the last handle, which closes the driver.
            drop(engine);
        };
        // Without the thread, the job still settles once something waits.
        let watcher = builder.spawn(watch).ok();
        stream.has_watcher = watcher.is_some();
        state.watchers.extend(watcher);
    }

    /// Keeps the exit from taking a vendor's driver apart under this thread.
    fn mark_busy(&self) -> Option<Busy> {
        self.has_vendor_driver().then(Busy::new)
    }

    /// The thread is `busy`, except while it has nothing to watch.
    fn keep_watch(&self, index: usize, busy: &mut Option<Busy>) {
        let mut state = self.state.lock();
        let mut is_alert = false;
        loop {
            let stream = &state.streams.all[index];
            let next = Place { stream: index, serial: stream.retired + 1 };
            let is_wanted = stream.watched >= next.serial;
            if !is_wanted && state.is_closing {
                state.streams.all[index].has_watcher = false;
                return;
            } else if !is_wanted {
                is_alert = false;
                *busy = None;
                self.has_news.wait(&mut state);
                *busy = self.mark_busy();
            } else if std::mem::replace(&mut is_alert, stream.waiters == 0) && is_alert {
                MutexGuard::unlocked(&mut state, || self.wait(next));
            } else {
                MutexGuard::unlocked(&mut state, || thread::sleep(GRACE));
                // Another thread may be waiting for a later job, which may never end.
                if trace::is_on() {
                    MutexGuard::unlocked(&mut state, || self.poll());
                }
            }
        }
    }

    /// Waits for the streams, and ends the threads.
    pub(super) fn close(&self) {
        self.note_use();
        self.drain();
        let mut state = self.state.lock();
        state.is_closing = true;
        self.has_news.notify_all();
        let watchers = std::mem::take(&mut state.watchers);
        drop(state);
        // A waker may have dropped the device. A watcher that panicked has said so already.
        watchers
            .into_iter()
            .filter(|watcher| watcher.thread().id() != thread::current().id())
            .for_each(|watcher| _ = watcher.join());
    }
}
