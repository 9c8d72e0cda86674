//! Sends an algorithm's launches to a queue, or records them in a sequence.

use std::borrow::Borrow;

use crate::{Block, Buffer, Data, Device, Event, Plain, Queue, Range, Result, Sequence, block};

/// Where an algorithm's launches go. A `&Queue` starts them, and a `&mut Sequence` records them.
pub trait Launcher {
    #[doc(hidden)]
    fn launches(&mut self) -> Launches<'_>;
}

impl<Q: Borrow<Queue>> Launcher for &Q {
    fn launches(&mut self) -> Launches<'_> {
        Launches(Destination::Queue { queue: Q::borrow(self), last: None })
    }
}

impl Launcher for &mut Sequence {
    fn launches(&mut self) -> Launches<'_> {
        Launches(Destination::Sequence(self))
    }
}

/// The launches of one call of an algorithm.
pub struct Launches<'a>(Destination<'a>);

enum Destination<'a> {
    /// Each launch waits for the last, since a queue may be ordered by events alone.
    Queue {
        queue: &'a Queue,
        last: Option<Event>,
    },
    Sequence(&'a mut Sequence),
}

impl Launches<'_> {
    pub(super) fn device(&self) -> &Device {
        match &self.0 {
            Destination::Queue { queue, .. } => queue.device(),
            Destination::Sequence(sequence) => sequence.queue().device(),
        }
    }

    pub(super) fn enqueue(&mut self, range: impl Into<Range>, block: Block<'_>) -> Result<()> {
        match &mut self.0 {
            Destination::Queue { queue, last } => {
                *last = Some(queue.after(last.as_ref()).enqueue(range, block)?);
            }
            Destination::Sequence(sequence) => _ = sequence.enqueue(range, block)?,
        }
        Ok(())
    }

    /// Returns a buffer with unspecified values.
    pub(super) fn scratch<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        self.device().scratch(len)
    }

    /// Returns a buffer without values, for a capture that a kernel does not use on this device.
    pub(super) fn empty<T: Plain>(&self) -> Result<Buffer<T>> {
        self.device().zeros(0)
    }

    /// Returns a buffer of zeros. A launch clears it, so that every replay starts from zeros too.
    pub(super) fn zeros<T: Plain + Data>(&mut self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.scratch::<T>(len)?;
        let zero: T = crate::reinterpret(0u8);
        self.enqueue(len, block!(|i| buffer[i] = zero))?;
        Ok(buffer)
    }

    /// Waits for the launches so far, and returns the count that one of them has written.
    pub(super) fn read_count(&self, count: &Buffer<usize>) -> Result<usize> {
        let Destination::Queue { queue, last } = &self.0 else {
            unreachable!("the functions that wait take only a queue");
        };
        Ok(queue.after(last).read(count)?[0])
    }

    /// Returns the first `len` values. A small part is copied, so that the rest's memory is freed.
    pub(super) fn truncate<T: Plain + Data>(
        &mut self,
        values: Buffer<T>,
        len: usize,
    ) -> Result<Buffer<T>> {
        let part = values.slice(..len)?;
        if len >= values.len() / 8 {
            return Ok(part);
        }
        let mut copy = self.scratch(len)?;
        self.copy(&part, &mut copy)?;
        Ok(copy)
    }

    /// Copies a buffer with a launch, which a sequence can record.
    pub(super) fn copy<T: Plain + Data>(
        &mut self,
        from: &Buffer<T>,
        to: &mut Buffer<T>,
    ) -> Result<()> {
        self.enqueue(from.len(), block!(|i| to[i] = from[i]))
    }
}
