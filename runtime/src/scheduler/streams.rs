//! What is on a device's streams: which one a job joins, and when jobs are submitted.

use std::collections::VecDeque;

use petrary_drivers::{Command, DriverDevice, MAX_STREAMS, StreamFence, StreamFences, Submission};
use smallvec::SmallVec;

use super::task::{Job, Task, Tasks, Work};
use crate::error::Error;

/// While a stream has this many submissions to get on with, small jobs wait for each other.
const BUSY_SUBMISSIONS: StreamFence = 2;
const MAX_BATCHED: usize = 64;

/// A job's stream, and its number there, counting from 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub stream: usize,
    pub serial: u64,
}

pub(super) struct Streams {
    pub all: SmallVec<[Stream; MAX_STREAMS]>,
    /// Counts the jobs of all streams.
    pub placed: u64,
}

#[derive(Default)]
pub(super) struct Stream {
    /// Those that have been submitted, and then the batch.
    entries: VecDeque<Entry>,
    /// The serial before the first entry's.
    pub retired: u64,
    batched: usize,
    batch: Vec<Command>,
    submitted: StreamFence,
    pub completed: StreamFence,
    /// The serial of the last job that waits for all before it.
    barrier: u64,
    /// Something needs to hear of the jobs up to this serial, though no thread may be waiting.
    pub watched: u64,
    pub waiters: usize,
    pub has_watcher: bool,
}

struct Entry {
    task: Box<Task>,
    /// `StreamFence::MAX` within the batch.
    fence: StreamFence,
    after: StreamFences,
    /// How many of the batch's commands are its own.
    commands: usize,
}

impl Stream {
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

    fn pop_completed(&mut self) -> Option<Entry> {
        self.entries
            .pop_front_if(|first| first.fence <= self.completed)
            .inspect(|_| self.retired += 1)
    }

    fn entry(&self, serial: u64) -> Option<&Entry> {
        self.entries.get(serial.checked_sub(self.retired + 1)? as usize)
    }
}

/// How to reach the driver, and to word its errors.
pub(super) struct Driver<'a> {
    pub device: &'a dyn DriverDevice,
    pub error: &'a dyn Fn(petrary_drivers::Error) -> Error,
}

impl Streams {
    pub fn new(count: usize) -> Self {
        Self { all: (0..count).map(|_| Stream::default()).collect(), placed: 0 }
    }

    /// For each stream, the last serial there that a task follows and that has not been retired.
    pub fn followed(&self, task: &Task) -> [u64; MAX_STREAMS] {
        let mut serials = [0; MAX_STREAMS];
        let open = task.after.iter().filter(|earlier| !earlier.node.is_settled());
        for Place { stream, serial } in open.filter_map(|earlier| earlier.node.place()) {
            if serial > self.all[stream].retired {
                serials[stream] = serials[stream].max(serial);
            }
        }
        serials
    }

    /// A chain stays on its stream, and anything else goes where it has the least to queue behind.
    pub fn choose(&self, followed: [u64; MAX_STREAMS]) -> usize {
        let in_the_way = |index: usize| {
            self.all[index].last_serial() - followed[index].max(self.all[index].retired)
        };
        (0..self.all.len())
            .min_by_key(|&index| (in_the_way(index), followed[index] == 0))
            .unwrap_or(0)
    }

    pub fn add(
        &mut self,
        driver: &Driver<'_>,
        index: usize,
        mut task: Box<Task>,
        mut job: Job,
    ) -> Place {
        let followed = self.followed(&task);
        let mut after = StreamFences::default();
        for other in (0..self.all.len()).filter(|&other| other != index) {
            after[other] =
                self.fence(driver, Place { stream: other, serial: followed[other] }).unwrap_or(0);
        }
        let may_share = job.is_small && task.clock.is_none() && task.peer.is_none();
        if !may_share || after != StreamFences::default() {
            self.flush(driver, index);
        }
        self.placed += 1;
        let stream = &mut self.all[index];
        let serial = stream.last_serial() + 1;
        match &mut job.commands[..] {
            [Command::Dispatch(only)]
                if followed[index] < stream.barrier && task.clock.is_none() =>
            {
                only.is_independent = true
            }
            // The next job could not tell which of several commands it would overlap.
            [_] => stream.barrier = serial,
            _ => stream.barrier = 0,
        }
        (task.work, task.passed, task.order) = (Work::Ended(job.records), 0, self.placed);
        stream.entries.push_back(Entry {
            task,
            fence: StreamFence::MAX,
            after,
            commands: job.commands.len(),
        });
        stream.batch.extend(job.commands);
        stream.batched += 1;
        if !may_share || !stream.is_busy() || stream.batched >= MAX_BATCHED {
            self.flush(driver, index);
        }
        Place { stream: index, serial }
    }

    /// Submits the job if need be. `None` if it has been retired.
    pub fn fence(&mut self, driver: &Driver<'_>, place: Place) -> Option<StreamFence> {
        if self.all[place.stream].entry(place.serial)?.fence == StreamFence::MAX {
            self.flush(driver, place.stream);
        }
        Some(self.all[place.stream].entry(place.serial)?.fence)
    }

    pub fn flush(&mut self, driver: &Driver<'_>, index: usize) {
        let stream = &mut self.all[index];
        let first = stream.entries.len() - std::mem::take(&mut stream.batched);
        let Some(Entry { task, after, .. }) = stream.entries.get(first) else { return };
        let is_timed = task.clock.is_some();
        let peer = task.peer;
        let submission =
            Submission { stream: index, after: *after, commands: &stream.batch, is_timed, peer };
        // SAFETY: whoever started the jobs vouched for their commands, which the entries hold until
        // they retire.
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
            (entry.fence, entry.task.error) = (stream.submitted, error.clone());
            if error.is_some() {
                entry.after = StreamFences::default();
            }
        }
        if let Some(last) = stream.entries.back_mut() {
            last.task.timer = timer;
        }
    }

    /// Takes out the jobs that have completed, each after those that it followed.
    pub fn retire(&mut self) -> Tasks {
        let mut done = Tasks::new();
        while let Some(Entry { task, after, .. }) =
            self.all.iter_mut().find_map(Stream::pop_completed)
        {
            done.push_back(task);
            for (stream, fence) in self.all.iter_mut().zip(after) {
                stream.completed = stream.completed.max(fence);
            }
        }
        done.sort();
        done
    }

    /// Ends every job with the error.
    pub fn abandon(&mut self, error: &Error) {
        for stream in &mut self.all {
            (stream.batched, stream.completed) = (0, stream.submitted);
            stream.batch.clear();
            for entry in &mut stream.entries {
                (entry.fence, entry.task.timer, entry.task.error) = (0, None, Some(error.clone()));
                // A device that cannot say that it is done may still be using this memory.
                let work = std::mem::replace(&mut entry.task.work, Work::nothing());
                std::mem::forget((
                    work,
                    std::mem::take(&mut entry.task.commands),
                    std::mem::take(&mut entry.task.allocations),
                ));
            }
        }
    }
}
