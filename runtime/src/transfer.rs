//! A queue's transfer commands: reads, writes, copies and fills.

use std::ops::Range;
use std::sync::Arc;

use petrary_drivers::{Command, Result as DriverResult};

use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::plain::{Plain, as_bytes, overwrite, zeroed};
use crate::queue::Queue;
use crate::scheduler::{
    AccessMode, BufferAccesses, CommandWork, DeviceAllocation, DeviceJob, Engine, JobSize,
    RawBuffer,
};
use crate::trace::Label;

/// The bytes of a fill pattern that come from the host. The device doubles them from there.
const SEED_BYTES: usize = 4096;

/// Host memory that its owner has promised to leave alone until the transfer ends.
struct HostSlicePointer<T>(*mut [T]);

// SAFETY: only one thread at a time uses the memory.
unsafe impl<T: Plain> Send for HostSlicePointer<T> {}

impl<T> HostSlicePointer<T> {
    fn get(&self) -> *mut [T] {
        self.0
    }
}

/// Returns a job that repeats a pattern of any length over a range. The job copies a seed from the
/// host, and then doubles the filled part with each further copy.
fn fill_by_doubling(
    engine: &Engine,
    allocation: &DeviceAllocation,
    range: Range<u64>,
    pattern: &[u8],
) -> Result<DeviceJob> {
    let bytes = range.end - range.start;
    let mut job = DeviceJob { size: JobSize::of_transfer(bytes), ..DeviceJob::default() };
    let mut seed = pattern.repeat(SEED_BYTES.div_ceil(pattern.len()));
    seed.truncate(bytes as usize);
    let staged = job.records.stage(engine, &seed)?;
    let mut filled = seed.len() as u64;
    job.commands.push(Command::Copy {
        from: staged.memory.clone(),
        from_offset: staged.offset,
        to: allocation.memory.clone(),
        to_offset: range.start,
        bytes: filled,
    });
    while filled < bytes {
        let step = filled.min(bytes - filled);
        job.commands.push(Command::Copy {
            from: allocation.memory.clone(),
            from_offset: range.start,
            to: allocation.memory.clone(),
            to_offset: range.start + filled,
            bytes: step,
        });
        filled += step;
    }
    Ok(job)
}

impl Queue {
    /// Waits for the commands that write the buffer, and returns its values.
    pub fn read<T: Plain>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let mut values = zeroed(buffer.len())?;
        self.read_into(buffer, &mut values)?;
        Ok(values)
    }

    /// Like [`Queue::read`], but copies the values into a slice of the buffer's length.
    pub fn read_into<T: Plain>(&self, buffer: &Buffer<T>, values: &mut [T]) -> Result<()> {
        // SAFETY: the slice is borrowed until the command is done.
        let read = unsafe { self.start_read(buffer, values) }?;
        let outcome = read.wait();
        if outcome.is_err() {
            buffer.raw.storage.forget_failures(buffer.raw.range.clone());
        }
        outcome
    }

    /// Waits for the commands that use the buffer, and replaces all its values.
    pub fn write<T: Plain>(&self, buffer: &mut Buffer<T>, values: &[T]) -> Result<()> {
        // SAFETY: the slice is borrowed until the command is done.
        unsafe { self.start_write(buffer, values) }?.wait()
    }

    /// Like [`Queue::read_into`], but returns without waiting for earlier commands.
    ///
    /// # Safety
    /// The slice lives, and nothing else uses it, until the event is done.
    pub unsafe fn start_read<T: Plain>(
        &self,
        buffer: &Buffer<T>,
        values: &mut [T],
    ) -> Result<Event> {
        buffer.check_len(values.len(), "the slice")?;
        let to = HostSlicePointer(values);
        // SAFETY: the caller keeps the slice alive, and the command runs after the range's writers.
        self.on_host(&buffer.raw, AccessMode::Read, move |from, offset| unsafe {
            overwrite(&mut *to.get(), |bytes| from.memory.read(offset, bytes))
        })
    }

    /// Like [`Queue::write`], but returns without waiting for earlier commands.
    ///
    /// # Safety
    /// The slice lives, and does not change, until the event is done.
    pub unsafe fn start_write<T: Plain>(
        &self,
        buffer: &mut Buffer<T>,
        values: &[T],
    ) -> Result<Event> {
        buffer.check_len(values.len(), "the slice")?;
        let from = HostSlicePointer(std::ptr::from_ref(values).cast_mut());
        // SAFETY: the caller keeps the slice alive, and the command runs after all users of the
        // range.
        self.on_host(&buffer.raw, AccessMode::Replace, move |to, offset| unsafe {
            to.memory.write(offset, &as_bytes(&*from.get()))
        })
    }

    /// Starts a transfer that a host thread performs. `transfer` gets the buffer's allocation and
    /// its offset there.
    fn on_host(
        &self,
        buffer: &RawBuffer,
        mode: AccessMode,
        transfer: impl FnOnce(&DeviceAllocation, u64) -> DriverResult<()> + Send + 'static,
    ) -> Result<Event> {
        if buffer.range.is_empty() {
            return self.marker();
        }
        let mut accesses = BufferAccesses::default();
        let allocation = buffer.access(self.engine(), &mut accesses, mode)?;
        let offset = buffer.range.start;
        let run = move || transfer(&allocation, offset).map_err(|error| allocation.error(error));
        let name = if mode == AccessMode::Read { "read" } else { "write" };
        let label = Label::for_transfer(self.device().id(), name, buffer.bytes());
        // SAFETY: the transfer stays within the buffer, and holds its memory.
        unsafe { self.start(accesses, CommandWork::Host(Box::new(run)), label) }
    }

    /// Starts a copy between two buffers, which must have the same length and must not overlap.
    pub fn copy<T: Plain>(&self, from: &Buffer<T>, to: &mut Buffer<T>) -> Result<Event> {
        to.check_len(from.len(), "the source")?;
        let from = &from.raw;
        let to = &to.raw;
        let mut accesses = BufferAccesses::default();
        if Arc::ptr_eq(&from.storage, &to.storage)
            && from.range.start < to.range.end
            && to.range.start < from.range.end
        {
            return Err(Error::invalid("the two buffers of a copy overlap"));
        } else if to.range.is_empty() {
            return self.marker();
        }
        let copy = Command::Copy {
            from: from.access(self.engine(), &mut accesses, AccessMode::Read)?.memory.clone(),
            from_offset: from.range.start,
            to: to.access(self.engine(), &mut accesses, AccessMode::Replace)?.memory.clone(),
            to_offset: to.range.start,
            bytes: to.bytes(),
        };
        let job = DeviceJob {
            commands: smallvec::smallvec![copy],
            size: JobSize::of_transfer(to.bytes()),
            ..DeviceJob::default()
        };
        let label = Label::for_transfer(self.device().id(), "copy", to.bytes());
        // SAFETY: the ranges are those of the buffers, and do not overlap.
        unsafe { self.start(accesses, CommandWork::Device(job), label) }
    }

    /// Starts setting every element of a buffer to `value`.
    pub fn fill<T: Plain>(&self, buffer: &mut Buffer<T>, value: T) -> Result<Event> {
        let Range { start, end } = buffer.raw.range.clone();
        let mut accesses = BufferAccesses::default();
        if start == end {
            return self.marker();
        }
        let allocation = buffer.raw.access(self.engine(), &mut accesses, AccessMode::Replace)?;
        // Four values make whole words, whatever their size.
        let pattern = as_bytes(&[value]).repeat(4);
        let (words, _) = pattern.as_chunks::<4>();
        let is_word_fill = (start | end) % 4 == 0 && words.iter().all(|word| *word == words[0]);
        let job = if is_word_fill {
            DeviceJob::fill(&allocation, start..end, u32::from_le_bytes(words[0]))
        } else {
            fill_by_doubling(self.engine(), &allocation, start..end, &pattern)?
        };
        let label = Label::for_transfer(self.device().id(), "fill", end - start);
        // SAFETY: the commands stay within the buffer, and within staging memory that the job
        // holds.
        unsafe { self.start(accesses, CommandWork::Device(job), label) }
    }
}
