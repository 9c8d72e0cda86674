//! Streams, which hold their work back until something needs it done.

use std::collections::VecDeque;

use crate::context::{Handle, Table};
use crate::error::Result;
use crate::machine::Heap;

/// The moment at which a stream has done its first `count` pieces of work.
#[derive(Clone, Copy)]
pub struct Point {
    stream: usize,
    count: u64,
}

type Work = Box<dyn FnOnce(&mut Heap) -> Result<()> + Send>;

enum Step {
    Wait(Point),
    Run(Work),
}

#[derive(Default)]
struct Stream {
    non_blocking: bool,
    done: u64,
    pending: VecDeque<Step>,
}

/// The stream that the null handle names.
const LEGACY: usize = 0;

pub struct Streams {
    /// Destroyed streams stay here, since their work still completes.
    streams: Vec<Stream>,
    handles: Table<usize>,
}

impl Default for Streams {
    fn default() -> Self {
        Self { streams: vec![Stream::default()], handles: Table::default() }
    }
}

impl Streams {
    pub fn create(&mut self, non_blocking: bool) -> Handle {
        self.streams.push(Stream { non_blocking, ..Stream::default() });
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
        self.push(to, Step::Run(Box::new(work)))
    }

    pub fn enqueue_wait(&mut self, to: Handle, point: Point) -> Result<()> {
        self.push(to, Step::Wait(point))
    }

    fn push(&mut self, handle: Handle, step: Step) -> Result<()> {
        let index = self.end(handle)?.stream;
        self.streams[index].pending.push_back(step);
        Ok(())
    }

    /// Returns the point after all the work that the stream's next piece of work would follow.
    pub fn end(&mut self, handle: Handle) -> Result<Point> {
        let index = if handle == 0 { LEGACY } else { *self.handles.get(handle)? };
        // The legacy stream and the blocking streams take turns.
        for other in 0..self.streams.len() {
            let blocking = !self.streams[index].non_blocking && !self.streams[other].non_blocking;
            if blocking
                && (index == LEGACY) != (other == LEGACY)
                && !self.streams[other].pending.is_empty()
            {
                let wait = Step::Wait(self.end_of(other));
                self.streams[index].pending.push_back(wait);
            }
        }
        Ok(self.end_of(index))
    }

    /// The end of every stream, the newest first.
    pub fn ends(&self) -> Vec<Point> {
        (0..self.streams.len()).rev().map(|index| self.end_of(index)).collect()
    }

    fn end_of(&self, stream: usize) -> Point {
        Point {
            stream,
            count: self.streams[stream].done + self.streams[stream].pending.len() as u64,
        }
    }

    pub fn reached(&self, point: Point) -> bool {
        self.streams[point.stream].done >= point.count
    }

    pub fn run_to(&mut self, point: Point, heap: &mut Heap) -> Result<()> {
        while !self.reached(point) {
            match self.streams[point.stream]
                .pending
                .pop_front()
                .expect("a point lies within its stream's work")
            {
                Step::Wait(earlier) => self.run_to(earlier, heap)?,
                Step::Run(work) => work(heap)?,
            }
            self.streams[point.stream].done += 1;
        }
        Ok(())
    }
}
