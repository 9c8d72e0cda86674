//! Streams, which hold their work back until something needs it done.

use std::collections::VecDeque;

use crate::context::{Handle, HandleTable};
use crate::error::Result;
use crate::machine::Heap;

/// The moment at which a stream has done its first `count` pieces of work.
#[derive(Clone, Copy)]
pub struct StreamPoint {
    stream: usize,
    count: u64,
}

type StreamWork = Box<dyn FnOnce(&mut Heap) -> Result<()> + Send>;

enum StreamStep {
    Wait(StreamPoint),
    Run(StreamWork),
}

#[derive(Default)]
struct CuStream {
    non_blocking: bool,
    done: u64,
    pending: VecDeque<StreamStep>,
}

/// The stream that the null handle names.
const LEGACY: usize = 0;

pub struct CuStreams {
    /// Destroyed streams stay here, since their work still completes.
    streams: Vec<CuStream>,
    handles: HandleTable<usize>,
}

impl Default for CuStreams {
    fn default() -> Self {
        Self { streams: vec![CuStream::default()], handles: HandleTable::default() }
    }
}

impl CuStreams {
    pub fn create(&mut self, non_blocking: bool) -> Handle {
        self.streams.push(CuStream { non_blocking, ..CuStream::default() });
        self.handles.insert(self.streams.len() - 1)
    }

    pub fn destroy(&mut self, handle: Handle) -> Result<()> {
        self.handles.remove(handle).map(drop)
    }

    pub fn enqueue(
        &mut self,
        to: Handle,
        work: impl FnOnce(&mut Heap) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.push(to, StreamStep::Run(Box::new(work)))
    }

    pub fn enqueue_wait(&mut self, to: Handle, point: StreamPoint) -> Result<()> {
        self.push(to, StreamStep::Wait(point))
    }

    fn push(&mut self, handle: Handle, step: StreamStep) -> Result<()> {
        let index = self.end(handle)?.stream;
        self.streams[index].pending.push_back(step);
        Ok(())
    }

    /// Returns the point after all the work that the stream's next piece of work would follow.
    pub fn end(&mut self, handle: Handle) -> Result<StreamPoint> {
        let index = if handle == 0 { LEGACY } else { *self.handles.get(handle)? };
        // The legacy stream and the blocking streams take turns.
        for other in 0..self.streams.len() {
            let blocking = !self.streams[index].non_blocking && !self.streams[other].non_blocking;
            if blocking
                && (index == LEGACY) != (other == LEGACY)
                && !self.streams[other].pending.is_empty()
            {
                let wait = StreamStep::Wait(self.end_of(other));
                self.streams[index].pending.push_back(wait);
            }
        }
        Ok(self.end_of(index))
    }

    /// The end of every stream, the newest first.
    pub fn ends(&self) -> Vec<StreamPoint> {
        (0..self.streams.len()).rev().map(|index| self.end_of(index)).collect()
    }

    fn end_of(&self, stream: usize) -> StreamPoint {
        StreamPoint {
            stream,
            count: self.streams[stream].done + self.streams[stream].pending.len() as u64,
        }
    }

    pub fn reached(&self, point: StreamPoint) -> bool {
        self.streams[point.stream].done >= point.count
    }

    pub fn run_to(&mut self, point: StreamPoint, heap: &mut Heap) -> Result<()> {
        while !self.reached(point) {
            match self.streams[point.stream]
                .pending
                .pop_front()
                .expect("a point lies within its stream's work")
            {
                StreamStep::Wait(earlier) => self.run_to(earlier, heap)?,
                StreamStep::Run(work) => work(heap)?,
            }
            self.streams[point.stream].done += 1;
        }
        Ok(())
    }
}
