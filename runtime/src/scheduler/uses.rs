//! For each range of a buffer's bytes, the commands that last wrote it, and those that have read it
//! since.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::node::CommandNode;

/// Disjoint segments of a buffer. Bytes that are in no segment have nothing to wait for.
#[derive(Default)]
pub(super) struct BufferUses {
    /// The segments, by their first byte.
    segments: BTreeMap<u64, Segment>,
    /// The number of segments at which those with nothing left to wait for are removed.
    sweep_at: usize,
}

#[derive(Clone, Default)]
pub(super) struct Segment {
    end: u64,
    /// The last writer, or several if they come from queues that are ordered by events alone. A
    /// writer that failed stays, so that later readers get its error.
    pub writers: NodeList,
    pub readers: NodeList,
}

#[derive(Clone, Default)]
pub(super) struct NodeList(pub SmallVec<[Arc<CommandNode>; 1]>);

impl NodeList {
    /// Adds a command. Finished commands are removed whenever the list would have to grow.
    pub fn add(&mut self, node: &Arc<CommandNode>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|known| !known.is_finished());
            self.0.reserve(self.0.len());
        }
        self.0.push(node.clone());
    }
}

impl BufferUses {
    /// Returns the segments that make up exactly this range, splitting and adding some as needed.
    pub fn cover(&mut self, range: Range<u64>) -> impl Iterator<Item = &mut Segment> {
        if self.segments.len() > self.sweep_at {
            self.sweep();
        }
        if self.exact_segment(&range).is_none() {
            self.split_at(range.start);
            self.split_at(range.end);
            self.fill_gaps(range.clone());
        }
        self.segments.range_mut(range).map(|(_, segment)| segment)
    }

    /// Makes one writer the only command that a range, which is not empty, has to wait for.
    pub fn overwrite(&mut self, range: Range<u64>, writer: &Arc<CommandNode>) {
        let writers = NodeList(smallvec::smallvec![writer.clone()]);
        let written = Segment { end: range.end, writers, readers: NodeList::default() };
        if let Some(segment) = self.exact_segment(&range) {
            *segment = written;
            return;
        }
        self.split_at(range.start);
        self.split_at(range.end);
        while let Some((&start, _)) = self.segments.range(range.start + 1..range.end).next() {
            self.segments.remove(&start);
        }
        self.segments.insert(range.start, written);
    }

    fn exact_segment(&mut self, range: &Range<u64>) -> Option<&mut Segment> {
        self.segments.get_mut(&range.start).filter(|segment| segment.end == range.end)
    }

    /// Removes the segments that have nothing left to wait for.
    fn sweep(&mut self) {
        self.segments.retain(|_, segment| {
            !segment.writers.0.iter().all(|node| node.has_succeeded())
                || !segment.readers.0.iter().all(|node| node.is_finished())
        });
        self.sweep_at = 2 * self.segments.len() + 8;
    }

    /// Splits the segment that straddles a position, if there is one.
    fn split_at(&mut self, at: u64) {
        let Some((_, segment)) = self.segments.range_mut(..at).next_back() else { return };
        if segment.end > at {
            let later = segment.clone();
            segment.end = at;
            self.segments.insert(at, later);
        }
    }

    /// Adds an empty segment for each gap in a range whose ends no segment straddles.
    fn fill_gaps(&mut self, range: Range<u64>) {
        let mut at = range.start;
        while at < range.end {
            let gap_end = match self.segments.range(at..range.end).next() {
                Some((&start, segment)) if start == at => {
                    at = segment.end;
                    continue;
                }
                Some((&start, _)) => start,
                None => range.end,
            };
            self.segments.insert(at, Segment { end: gap_end, ..Segment::default() });
            at = gap_end;
        }
    }
}
