//! The jobs on a device's streams: chooses each job's stream, and submits jobs in batches.

use std::collections::VecDeque;

use petrary_drivers::{Command, DriverDevice, MAX_STREAMS, StreamFence, StreamFences, Submission};
use smallvec::SmallVec;

use super::task::{CommandTask, CommandWork, DeviceJob};
use super::tasks::TaskList;
use crate::error::Error;

/// While a stream has this many submissions in flight, small jobs are batched.
const BUSY_SUBMISSIONS: StreamFence = 2;
const MAX_BATCHED: usize = 64;

/// A job's stream, and its serial number on that stream, counting from 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct StreamPosition {
    pub stream: usize,
    pub serial: u64,
}

pub(super) struct StreamSet {
    pub all: SmallVec<[StreamState; MAX_STREAMS]>,
    /// The number of jobs that all streams have had.
    pub job_count: u64,
}

#[derive(Default)]
pub(super) struct StreamState {
    /// The submitted jobs, followed by those of the current batch.
    entries: VecDeque<StreamEntry>,
    /// The serial of the last job that has been retired.
    pub retired: u64,
    /// The number of jobs in the current batch.
    batched: usize,
    /// The commands of the current batch.
    batch: Vec<Command>,
    submitted: StreamFence,
    pub completed: StreamFence,
    /// The serial of the last job that waits for all before it.
    barrier: u64,
    /// The serial up to which a watcher must finish the jobs, even if no thread waits for them.
    pub watched: u64,
    /// The number of threads that are waiting for this stream in the driver.
    pub waiters: usize,
    pub has_watcher: bool,
}

struct StreamEntry {
    task: Box<CommandTask>,
    /// The fence of the job's submission, or `StreamFence::MAX` while the job is in the batch.
    fence: StreamFence,
    /// The fence that the job waits for on each other stream.
    after: StreamFences,
    /// How many of the batch's commands belong to this job.
    commands: usize,
}

impl StreamState {
    pub fn last_serial(&self) -> u64 {
        self.retired + self.entries.len() as u64
    }

    pub fn is_idle(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn has_batch(&self) -> bool {
        self.batched > 0
    }

    pub fn is_busy(&self) -> bool {
        self.submitted - self.completed >= BUSY_SUBMISSIONS
    }

    pub fn is_running(&self) -> bool {
        self.submitted > self.completed
    }

    fn pop_completed(&mut self) -> Option<StreamEntry> {
        let entry = self.entries.pop_front_if(|first| first.fence <= self.completed)?;
        self.retired += 1;
        Some(entry)
    }

    fn entry(&self, serial: u64) -> Option<&StreamEntry> {
        self.entries.get(serial.checked_sub(self.retired + 1)? as usize)
    }
}

/// The driver's device, and the function that converts its errors.
pub(super) struct DriverRef<'a> {
    pub device: &'a dyn DriverDevice,
    pub error: &'a dyn Fn(petrary_drivers::Error) -> Error,
}

impl StreamSet {
    pub fn new(count: usize) -> Self {
        Self { all: (0..count).map(|_| StreamState::default()).collect(), job_count: 0 }
    }

    /// Returns, for each stream, the serial of the last unretired job that the task depends on, or
    /// 0.
    pub fn dependencies(&self, task: &CommandTask) -> [u64; MAX_STREAMS] {
        let mut serials = [0; MAX_STREAMS];
        let open = task.after.iter().filter(|earlier| !earlier.node.is_finished());
        for StreamPosition { stream, serial } in open.filter_map(|earlier| earlier.node.position())
        {
            if serial > self.all[stream].retired {
                serials[stream] = serials[stream].max(serial);
            }
        }
        serials
    }

    /// Chooses the stream with the fewest unrelated jobs ahead. A chain of dependent jobs stays on
    /// its stream.
    pub fn choose(&self, dependencies: [u64; MAX_STREAMS]) -> usize {
        let jobs_ahead = |index: usize| {
            self.all[index].last_serial() - dependencies[index].max(self.all[index].retired)
        };
        (0..self.all.len())
            .min_by_key(|&index| (jobs_ahead(index), dependencies[index] == 0))
            .unwrap_or(0)
    }

    /// Adds a job to a stream's batch, and submits the batch unless the job can wait for others.
    pub fn add(
        &mut self,
        driver: &DriverRef<'_>,
        index: usize,
        mut task: Box<CommandTask>,
        job: DeviceJob,
        may_batch: bool,
    ) -> StreamPosition {
        let DeviceJob { mut commands, records, .. } = job;
        let dependencies = self.dependencies(&task);
        let mut after = StreamFences::default();
        for other in (0..self.all.len()).filter(|&other| other != index) {
            after[other] = self
                .fence(driver, StreamPosition { stream: other, serial: dependencies[other] })
                .unwrap_or(0);
        }
        if !may_batch || after != StreamFences::default() {
            self.flush(driver, index);
        }
        self.job_count += 1;
        let stream = &mut self.all[index];
        let serial = stream.last_serial() + 1;
        match &mut commands[..] {
            [Command::Dispatch(only)]
                if dependencies[index] < stream.barrier && task.clock.is_none() =>
            {
                only.is_independent = true;
            }
            [_] => stream.barrier = serial,
            // The next job could not tell which of several commands it would overlap.
            _ => stream.barrier = 0,
        }
        task.work = CommandWork::Ended(records);
        task.dependencies_passed = 0;
        task.order = self.job_count;
        stream.entries.push_back(StreamEntry {
            task,
            fence: StreamFence::MAX,
            after,
            commands: commands.len(),
        });
        stream.batch.extend(commands);
        stream.batched += 1;
        if !may_batch || !stream.is_busy() || stream.batched >= MAX_BATCHED {
            self.flush(driver, index);
        }
        StreamPosition { stream: index, serial }
    }

    /// Returns a job's fence, after submitting the job if it is still in the batch. Returns `None`
    /// if the job has been retired.
    pub fn fence(
        &mut self,
        driver: &DriverRef<'_>,
        position: StreamPosition,
    ) -> Option<StreamFence> {
        if self.all[position.stream].entry(position.serial)?.fence == StreamFence::MAX {
            self.flush(driver, position.stream);
        }
        Some(self.all[position.stream].entry(position.serial)?.fence)
    }

    /// Submits a stream's batch to the driver.
    pub fn flush(&mut self, driver: &DriverRef<'_>, index: usize) {
        let stream = &mut self.all[index];
        let first = stream.entries.len() - stream.batched;
        stream.batched = 0;
        let Some(StreamEntry { task, after, .. }) = stream.entries.get(first) else { return };
        let is_timed = task.clock.is_some();
        let peer = task.peer;
        let submission =
            Submission { stream: index, after: *after, commands: &stream.batch, is_timed, peer };
        // SAFETY: the callers of `Scheduler::start` guarantee that the commands are valid, and the
        // entries hold them until they retire.
        let (timer, error) = match unsafe { driver.device.submit(&submission) } {
            Ok(submitted) => {
                stream.submitted = submitted.fence;
                (submitted.timer, None)
            }
            Err(error) => {
                stream.barrier = 0;
                (None, Some((driver.error)(error)))
            }
        };
        let mut commands = stream.batch.drain(..);
        for entry in stream.entries.range_mut(first..) {
            entry.task.commands.extend(commands.by_ref().take(entry.commands));
            entry.fence = stream.submitted;
            entry.task.error = error.clone();
            if error.is_some() {
                entry.after = StreamFences::default();
            }
        }
        if let Some(last) = stream.entries.back_mut() {
            last.task.timer = timer;
        }
    }

    /// Removes the completed jobs, and returns their tasks, each after its dependencies.
    pub fn retire(&mut self) -> TaskList {
        let mut done = TaskList::new();
        while let Some(StreamEntry { task, after, .. }) =
            self.all.iter_mut().find_map(StreamState::pop_completed)
        {
            done.push_back(task);
            for (stream, fence) in self.all.iter_mut().zip(after) {
                stream.completed = stream.completed.max(fence);
            }
        }
        done.sort();
        done
    }

    /// Fails every job with the error, when the device is lost.
    pub fn abandon(&mut self, error: &Error) {
        for stream in &mut self.all {
            stream.batched = 0;
            stream.completed = stream.submitted;
            stream.batch.clear();
            for entry in &mut stream.entries {
                entry.fence = 0;
                entry.task.timer = None;
                entry.task.error = Some(error.clone());
                // A lost device may still be using this memory, so it is leaked.
                let work = std::mem::replace(&mut entry.task.work, CommandWork::nothing());
                std::mem::forget((
                    work,
                    std::mem::take(&mut entry.task.commands),
                    std::mem::take(&mut entry.task.allocations),
                ));
            }
        }
    }
}
