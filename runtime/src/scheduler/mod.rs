//! Orders a device's commands, keeps alive what they use, and carries failures to what depends on them.
//!
//! A device has one stream, whose commands run in the order of their submission, so each sees what earlier ones wrote.

mod event;
mod faults;
mod output;
mod scratch;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use event::Event;
use event::Failure;
pub(crate) use event::Progress;
use parking_lot::Mutex;
use petrary_drivers::{Adapter, Code, Command, Fence, Format, Kernel, Loaded, Memory, Placement};
pub(crate) use scratch::Piece;
use scratch::Scratch;
use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::program::Outline;

/// Beyond this many commands in flight, a submission waits, so that memory stays bounded.
const MAX_PENDING: usize = 4096;
/// The same for launches that print, whose memory is large.
const MAX_PRINTING: usize = 8;
/// Beyond this many bytes of dropped buffers that commands still hold, an allocation waits for those commands.
const MAX_DROPPED_BYTES: u64 = 256 << 20;
/// The failures that a queue keeps for [`Stream::finish`].
const MAX_FAILURES: usize = 64;

/// Memory, with what has been submitted for it.
pub(crate) struct Storage {
    pub memory: Arc<dyn Memory>,
    last_use: AtomicU64,
    last_write: Mutex<Option<Arc<Progress>>>,
}

#[derive(Default)]
pub(crate) struct QueueState {
    last: AtomicU64,
    failures: Mutex<Vec<Arc<Failure>>>,
}

/// What some commands use. All of it lives until they complete.
#[derive(Default)]
pub(crate) struct Submission {
    /// Each with whether it is written.
    pub storages: SmallVec<[(Arc<Storage>, bool); 4]>,
    #[expect(dead_code, reason = "it is only kept alive")]
    pub kernels: SmallVec<[Arc<dyn Kernel>; 1]>,
    /// The fault record, and the program whose sites it names.
    pub faults: Option<(Piece, Arc<Outline>)>,
    /// The memory for `printf`, the program whose strings it names, and the integer of that program's data.
    pub output: Option<(Piece, Arc<Outline>, u64)>,
    pub spills: Vec<Piece>,
    pub queue: Option<Arc<QueueState>>,
}

struct Pending {
    progress: Arc<Progress>,
    /// The commands whose results it reads, or changes in part.
    after: SmallVec<[Arc<Progress>; 4]>,
    submission: Submission,
}

pub(crate) struct Stream {
    id: &'static str,
    driver: Box<dyn petrary_drivers::Device>,
    binds_memory: bool,
    pending: Mutex<VecDeque<Pending>>,
    /// At least the size of the dropped buffers that `pending` holds.
    dropped_bytes: AtomicU64,
    fault_records: Scratch,
    outputs: Scratch,
    spills: Scratch,
}

impl Storage {
    pub fn new(memory: Arc<dyn Memory>) -> Arc<Self> {
        Arc::new(Self { memory, last_use: AtomicU64::new(0), last_write: Mutex::default() })
    }

    /// What a kernel's pointer to its first byte is as an integer, if it holds the program's data.
    pub fn data_integer(&self) -> u64 {
        self.memory.address().unwrap_or(1 << petrary_jit::layout::BINDING_SHIFT)
    }
}

impl Submission {
    pub fn writing(storage: &Arc<Storage>) -> Self {
        Self { storages: smallvec::smallvec![(storage.clone(), true)], ..Self::default() }
    }
}

impl Stream {
    pub fn open(id: &'static str, adapter: &dyn Adapter) -> Result<Self> {
        let driver = adapter.open().map_err(|error| Error::of_driver(id, error))?;
        let (pending, dropped_bytes, fault_records, outputs, spills) = Default::default();
        let binds_memory = matches!(adapter.info().format, Format::OpenClC | Format::Wgsl { .. });
        Ok(Self { id, driver, binds_memory, pending, dropped_bytes, fault_records, outputs, spills })
    }

    fn error(&self, error: petrary_drivers::Error) -> Error {
        Error::of_driver(self.id, error)
    }

    pub fn allocate(&self, bytes: u64, placement: Placement) -> Result<Arc<dyn Memory>> {
        // Where memory is overcommitted, no allocation fails before the process is killed.
        if placement == Placement::Device && self.dropped_bytes.load(Relaxed) > MAX_DROPPED_BYTES {
            self.wait(self.last_fence())?;
        }
        let mut outcome = self.driver.allocate(bytes, placement);
        if let Err(petrary_drivers::Error::OutOfMemory(_)) = outcome {
            // Commands in flight may be all that holds some buffers.
            self.wait(self.last_fence())?;
            outcome = self.driver.allocate(bytes, placement);
        }
        outcome.map_err(|error| self.error(error))
    }

    /// The host has let go of a buffer.
    pub fn note_dropped(&self, storage: &Storage, bytes: u64) {
        if self.pending.lock().front().is_some_and(|first| first.progress.fence <= storage.last_use.load(Relaxed)) {
            self.dropped_bytes.fetch_add(bytes, Relaxed);
        }
    }

    /// # Safety
    /// As for [`petrary_drivers::Device::load`].
    pub unsafe fn load(&self, code: &Code<'_>) -> Result<Loaded> {
        // SAFETY: the caller's.
        unsafe { self.driver.load(code) }.map_err(|error| self.error(error))
    }

    /// A record of zeros.
    pub fn fault_record(&self) -> Result<Piece> {
        self.fault_records.take(self, petrary_jit::layout::FAULT_RECORD_BYTES)
    }

    /// Memory for `printf`, with no records.
    pub fn output(&self) -> Result<Piece> {
        let prints = |pending: &Pending| pending.submission.output.as_ref().map(|_| pending.progress.fence);
        let oldest = self.pending.lock().iter().rev().filter_map(prints).nth(MAX_PRINTING - 1);
        self.wait(oldest.unwrap_or(0))?;
        self.outputs.take(self, petrary_jit::print::OUTPUT_BYTES)
    }

    pub fn spill(&self, bytes: &[u8]) -> Result<Piece> {
        let piece = self.spills.take(self, bytes.len())?;
        // SAFETY: the piece is that large, and nothing uses one that was free.
        unsafe { piece.memory.write(piece.offset, bytes) }.map_err(|error| self.error(error))?;
        Ok(piece)
    }

    /// # Safety
    /// As for [`petrary_drivers::Device::submit`], where the submission holds all that the commands name.
    pub unsafe fn submit(&self, commands: &[Command<'_>], submission: Submission) -> Result<Arc<Progress>> {
        let halfway = self.pending.lock().get(MAX_PENDING - 1).map(|pending| pending.progress.fence);
        match halfway {
            Some(fence) => self.wait(fence.saturating_sub(MAX_PENDING as u64 / 2))?,
            None => self.poll()?,
        }
        let mut pending = self.pending.lock();
        // SAFETY: the caller's.
        let fence = unsafe { self.driver.submit(commands) }.map_err(|error| self.error(error))?;
        let progress = Progress::new(fence);
        let mut after = SmallVec::new();
        for (storage, _) in &submission.storages {
            after.extend(storage.last_write.lock().clone().filter(|write| !write.has_succeeded()));
            storage.last_use.store(fence, Relaxed);
        }
        for (storage, _) in submission.storages.iter().filter(|(_, is_written)| *is_written) {
            *storage.last_write.lock() = Some(progress.clone());
        }
        submission.queue.iter().for_each(|queue| queue.last.store(fence, Relaxed));
        pending.push_back(Pending { progress: progress.clone(), after, submission });
        Ok(progress)
    }

    /// Settles the commands that have completed.
    pub fn poll(&self) -> Result<()> {
        if !self.pending.lock().is_empty() {
            self.retire(self.driver.completed().map_err(|error| self.error(error))?);
        }
        Ok(())
    }

    /// Waits for the commands up to a fence, and settles them.
    pub fn wait(&self, fence: Fence) -> Result<()> {
        if self.pending.lock().front().is_some_and(|first| first.progress.fence <= fence) {
            self.driver.wait(fence).map_err(|error| self.error(error))?;
            self.retire(fence);
        }
        Ok(())
    }

    fn last_fence(&self) -> Fence {
        self.pending.lock().back().map_or(0, |last| last.progress.fence)
    }

    fn retire(&self, completed: Fence) {
        let mut pending = self.pending.lock();
        while let Some(done) = pending.pop_front_if(|first| first.progress.fence <= completed) {
            let Submission { faults, output, spills, queue, .. } = done.submission;
            spills.into_iter().for_each(|piece| self.spills.give_back(piece));
            let unprinted = output.and_then(|(piece, outline, base)| {
                // SAFETY: its launch has completed.
                unsafe { output::flush(&piece, &outline, base) }.map(|()| self.outputs.give_back(piece)).err()
            });
            let fault = faults.and_then(|(record, outline)| self.collect_fault(record, &outline));
            let own = fault.or(unprinted.map(|error| self.error(error))).map(Failure::new);
            // The cause comes first, unless the user has heard of it and would then miss a new failure.
            let failures = done.after.iter().filter_map(|earlier| earlier.failure()).chain(own);
            let failure = failures.min_by_key(|failure| failure.is_reported());
            if let (Some(failure), Some(queue)) = (&failure, queue) {
                queue.note(failure);
            }
            done.progress.settle(failure);
        }
        if pending.is_empty() {
            self.dropped_bytes.store(0, Relaxed);
        }
    }

    /// Only a record that is still zero is used again.
    fn collect_fault(&self, record: Piece, outline: &Outline) -> Option<Error> {
        let mut bytes = [0; petrary_jit::layout::FAULT_RECORD_BYTES];
        // SAFETY: the record is that large, and its command has completed.
        if let Err(error) = unsafe { record.memory.read(record.offset, &mut bytes) } {
            return Some(self.error(error));
        }
        let fault = faults::decode(&bytes, outline);
        // SAFETY: as above.
        if fault.is_none() || unsafe { record.memory.write(record.offset, &bytes.map(|_| 0)) }.is_ok() {
            self.fault_records.give_back(record);
        }
        fault
    }

    pub fn finish(&self, queue: &QueueState) -> Result<()> {
        self.wait(queue.last.load(Relaxed))?;
        let failures = queue.failures.lock();
        failures.iter().find(|failure| !failure.is_reported()).map_or(Ok(()), |failure| Err(failure.report()))
    }

    /// Waits for what wrote the storage. If that failed, returns its error, once.
    ///
    /// # Safety
    /// The storage has that many bytes, and no command that writes it is submitted meanwhile.
    pub unsafe fn read(&self, storage: &Storage, to: &mut [u8]) -> Result<()> {
        let last_write = storage.last_write.lock().clone();
        if let Some(write) = last_write {
            self.wait(write.fence)?;
            *storage.last_write.lock() = None;
            write.outcome()?;
        }
        if to.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller's, and the last write has completed.
        unsafe { storage.memory.read(0, to) }.map_err(|error| self.error(error))
    }

    /// Replaces all contents, and with them any failure.
    ///
    /// # Safety
    /// The storage has that many bytes, and no command that uses it is submitted meanwhile.
    pub unsafe fn write(&self, storage: &Storage, from: &[u8]) -> Result<()> {
        self.wait(storage.last_use.load(Relaxed))?;
        if !from.is_empty() {
            // SAFETY: the caller's, and the last use has completed.
            unsafe { storage.memory.write(0, from) }.map_err(|error| self.error(error))?;
        }
        *storage.last_write.lock() = None;
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.wait(self.last_fence()).is_err() {
            // A device that cannot say that it is done may still be using this memory.
            std::mem::forget(std::mem::take(self.pending.get_mut()));
        }
    }
}

impl QueueState {
    fn note(&self, failure: &Arc<Failure>) {
        let mut failures = self.failures.lock();
        failures.retain(|known| !known.is_reported() && !Arc::ptr_eq(known, failure));
        if failures.len() < MAX_FAILURES {
            failures.push(failure.clone());
        }
    }
}
