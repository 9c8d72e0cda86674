//! For each range of a buffer's bytes, the commands that last wrote it, and those that have read it
//! since.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Node;

/// In order, and apart. Bytes in none have nothing to wait for.
#[derive(Default)]
pub(super) struct Uses {
    segments: Vec<Segment>,
    /// The length at which those with nothing left to wait for are taken out.
    sweep_at: usize,
}

#[derive(Clone)]
pub(super) struct Segment {
    range: Range<u64>,
    /// Several, if queues that are ordered by events alone wrote it. Failed ones stay, for those
    /// who read it later.
    pub writers: Nodes,
    pub readers: Nodes,
}

#[derive(Clone, Default)]
pub(super) struct Nodes(pub SmallVec<[Arc<Node>; 1]>);

impl Nodes {
    pub fn add(&mut self, node: &Arc<Node>, is_over: impl Fn(&Node) -> bool) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|known| !is_over(known));
            self.0.reserve(self.0.len());
        }
        self.0.push(node.clone());
    }
}

impl Uses {
    /// Segments that make up exactly this range.
    pub fn cover(&mut self, range: Range<u64>) -> &mut [Segment] {
        if self.segments.len() > self.sweep_at {
            self.segments.retain(|segment| {
                !segment.writers.0.iter().all(|node| node.has_succeeded())
                    || !segment.readers.0.iter().all(|node| node.is_settled())
            });
            self.sweep_at = 2 * self.segments.len() + 8;
        }
        let first = self.split_at(range.start);
        self.split_at(range.end);
        let mut index = first;
        let mut at = range.start;
        while at < range.end {
            let next = self
                .segments
                .get(index)
                .map_or(range.end, |segment| segment.range.start.min(range.end));
            if next > at {
                self.segments.insert(
                    index,
                    Segment {
                        range: at..next,
                        writers: Nodes::default(),
                        readers: Nodes::default(),
                    },
                );
            }
            (at, index) = (self.segments[index].range.end, index + 1);
        }
        &mut self.segments[first..index]
    }

    /// Makes one command all that a range which has just been covered has to wait for.
    pub fn overwrite(&mut self, range: Range<u64>, node: &Arc<Node>) {
        let [first, end] = [range.start, range.end].map(|at| self.split_at(at));
        if first < end {
            self.segments.drain(first + 1..end);
            self.segments[first] = Segment {
                range,
                writers: Nodes(smallvec::smallvec![node.clone()]),
                readers: Nodes::default(),
            };
        }
    }

    /// Returns the index of the first segment from there on.
    fn split_at(&mut self, at: u64) -> usize {
        let index = self.segments.partition_point(|segment| segment.range.end <= at);
        let Some(segment) = self.segments.get_mut(index).filter(|segment| segment.range.start < at)
        else {
            return index;
        };
        let later = Segment { range: at..segment.range.end, ..segment.clone() };
        segment.range.end = at;
        self.segments.insert(index + 1, later);
        index + 1
    }
}
