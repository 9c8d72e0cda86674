//! Reads, writes, copies and fills.

use std::ops::Range;
use std::sync::Arc;

use petrary_drivers::Command;

use crate::buffer::{Buffer, RawBuffer};
use crate::error::{Error, Result};
use crate::plain::{Plain, as_bytes, as_bytes_mut, zeroed};
use crate::queue::Queue;
use crate::scheduler::{Accesses, Allocation, Event, Job, Mode, Work};
use crate::trace::Label;

/// A copy or fill of more bytes has a submission of its own.
const SMALL_BYTES: u64 = 1 << 18;
/// How much of a pattern comes from the host. The device doubles it from there.
const SEED_BYTES: usize = 4096;

/// The host's memory, which its owner has promised to leave alone.
struct Lent(*mut [u8]);

// SAFETY: one thread at a time uses it.
unsafe impl Send for Lent {}

impl Lent {
    fn get(&self) -> *mut [u8] {
        self.0
    }
}

pub(crate) fn fill_words(allocation: &Allocation, range: Range<u64>, word: u32) -> Job {
    let bytes = range.end - range.start;
    let fill =
        Command::Fill { memory: allocation.memory.clone(), offset: range.start, bytes, word };
    Job { commands: smallvec::smallvec![fill], is_small: bytes <= SMALL_BYTES, ..Job::default() }
}

pub(crate) fn label(device: &str, name: &str, bytes: u64) -> Option<Box<Label>> {
    Label::start(device, "copy", || (name.into(), serde_json::json!({"bytes": bytes})))
}

impl Queue {
    /// Waits for what wrote the buffer, and returns its values.
    pub fn read<T: Plain>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let mut values = zeroed(buffer.len())?;
        self.read_into(buffer, &mut values)?;
        Ok(values)
    }

    /// As [`Queue::read`], into a slice of the buffer's length.
    pub fn read_into<T: Plain>(&self, buffer: &Buffer<T>, values: &mut [T]) -> Result<()> {
        // SAFETY: the slice is borrowed until the command is done.
        let read = unsafe { self.start_read(buffer, values) }?;
        read.wait().inspect_err(|_| buffer.raw.storage.forget_failures(buffer.raw.range.clone()))
    }

    /// Waits for what uses the buffer, and replaces all its values.
    pub fn write<T: Plain>(&self, buffer: &mut Buffer<T>, values: &[T]) -> Result<()> {
        // SAFETY: the slice is borrowed until the command is done.
        unsafe { self.start_write(buffer, values) }?.wait()
    }

    /// As [`Queue::read_into`], but it does not wait for earlier commands.
    ///
    /// # Safety
    /// The slice lives, and nothing else uses it, until the event is done.
    pub unsafe fn start_read<T: Plain>(
        &self,
        buffer: &Buffer<T>,
        values: &mut [T],
    ) -> Result<Event> {
        buffer.check_len(values.len(), "the slice")?;
        let to = Lent(as_bytes_mut(values));
        // SAFETY: the caller's, and the command follows what wrote the range.
        self.on_host(&buffer.raw, Mode::Read, move |from, offset| unsafe {
            from.memory.read(offset, &mut *to.get())
        })
    }

    /// As [`Queue::write`], but it does not wait for earlier commands.
    ///
    /// # Safety
    /// The slice lives, and does not change, until the event is done.
    pub unsafe fn start_write<T: Plain>(
        &self,
        buffer: &mut Buffer<T>,
        values: &[T],
    ) -> Result<Event> {
        buffer.check_len(values.len(), "the slice")?;
        let from = Lent(std::ptr::from_ref(as_bytes(values)).cast_mut());
        // SAFETY: the caller's, and the command follows what used the range.
        self.on_host(&buffer.raw, Mode::Replace, move |to, offset| unsafe {
            to.memory.write(offset, &*from.get())
        })
    }

    fn on_host(
        &self,
        buffer: &RawBuffer,
        mode: Mode,
        transfer: impl FnOnce(&Allocation, u64) -> petrary_drivers::Result<()> + Send + 'static,
    ) -> Result<Event> {
        if buffer.range.is_empty() {
            return self.marker();
        }
        let mut accesses = Accesses::default();
        let allocation = buffer.access(self.engine(), &mut accesses, mode)?;
        let offset = buffer.range.start;
        let run = move || transfer(&allocation, offset).map_err(|error| allocation.error(error));
        let label = label(
            self.device().id(),
            if mode == Mode::Read { "read" } else { "write" },
            buffer.bytes(),
        );
        // SAFETY: the work keeps to the buffer, and holds its memory.
        unsafe { self.start(accesses, Work::Host(Box::new(run)), label) }
    }

    /// Starts a copy between two buffers of one length, which do not overlap.
    pub fn copy<T: Plain>(&self, from: &Buffer<T>, to: &mut Buffer<T>) -> Result<Event> {
        to.check_len(from.len(), "the one to copy")?;
        let from = &from.raw;
        let to = &to.raw;
        let mut accesses = Accesses::default();
        if Arc::ptr_eq(&from.storage, &to.storage)
            && from.range.start < to.range.end
            && to.range.start < from.range.end
        {
            return Err(Error::invalid("the two buffers of a copy overlap"));
        } else if to.range.is_empty() {
            return self.marker();
        }
        let copy = Command::Copy {
            from: from.access(self.engine(), &mut accesses, Mode::Read)?.memory.clone(),
            from_offset: from.range.start,
            to: to.access(self.engine(), &mut accesses, Mode::Replace)?.memory.clone(),
            to_offset: to.range.start,
            bytes: to.bytes(),
        };
        let job = Job {
            commands: smallvec::smallvec![copy],
            is_small: to.bytes() <= SMALL_BYTES,
            ..Job::default()
        };
        // SAFETY: the ranges are the buffers', and apart.
        unsafe {
            self.start(accesses, Work::Device(job), label(self.device().id(), "copy", to.bytes()))
        }
    }

    /// Starts setting all of a buffer's values to one.
    pub fn fill<T: Plain>(&self, buffer: &mut Buffer<T>, value: T) -> Result<Event> {
        let Range { start, end } = buffer.raw.range.clone();
        let mut accesses = Accesses::default();
        if start == end {
            return self.marker();
        }
        let allocation = buffer.raw.access(self.engine(), &mut accesses, Mode::Replace)?;
        let value = [value];
        let bytes = end - start;
        let four = as_bytes(&value).repeat(4);
        let job = match four.as_chunks::<4>().0 {
            [word, rest @ ..]
                if (start | end) % 4 == 0 && rest.iter().all(|other| other == word) =>
            {
                fill_words(&allocation, start..end, u32::from_le_bytes(*word))
            }
            _ => {
                let mut job = Job { is_small: bytes <= SMALL_BYTES, ..Job::default() };
                let mut seed = four.repeat(SEED_BYTES.div_ceil(four.len()));
                seed.truncate(bytes as usize);
                let piece = job.records.spill(self.engine(), &seed)?;
                let mut from = (piece.memory.clone(), piece.offset);
                let mut done = 0;
                let mut step = seed.len() as u64;
                while step > 0 {
                    let to = allocation.memory.clone();
                    let to_offset = start + done;
                    job.commands.push(Command::Copy {
                        from: from.0,
                        from_offset: from.1,
                        to,
                        to_offset,
                        bytes: step,
                    });
                    (from, done) = ((allocation.memory.clone(), start), done + step);
                    step = done.min(bytes - done);
                }
                job
            }
        };
        // SAFETY: the commands keep to the buffer, and to a piece that the job holds.
        unsafe { self.start(accesses, Work::Device(job), label(self.device().id(), "fill", bytes)) }
    }
}
