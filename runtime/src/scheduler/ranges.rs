//! A set of a buffer's bytes.

use std::collections::BTreeMap;
use std::ops::Range;

/// A set of bytes, as ranges that neither overlap nor touch: the end of each, by its start.
#[derive(Default)]
pub(super) struct ByteRanges(BTreeMap<u64, u64>);

impl ByteRanges {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the parts of a range that are in the set, in order.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let before = self.0.range(..range.start).next_back();
        before
            .into_iter()
            .chain(self.0.range(range.clone()))
            .map(move |(&start, &end)| start.max(range.start)..end.min(range.end))
            .filter(|part| !part.is_empty())
    }

    /// Returns the parts of a range that are not in the set, in order.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut gaps = Vec::new();
        let mut at = range.start;
        for part in self.within(range.clone()).chain(std::iter::once(range.end..range.end)) {
            if at < part.start {
                gaps.push(at..part.start);
            }
            at = part.end;
        }
        gaps
    }

    pub fn insert(&mut self, mut range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        while let Some((&start, &end)) = self.0.range(..=range.end).next_back()
            && end >= range.start
        {
            self.0.remove(&start);
            range = range.start.min(start)..range.end.max(end);
        }
        self.0.insert(range.start, range.end);
    }

    pub fn remove(&mut self, range: Range<u64>) {
        while !range.is_empty()
            && let Some((&start, &end)) = self.0.range(..range.end).next_back()
            && end > range.start
        {
            self.0.remove(&start);
            if end > range.end {
                self.0.insert(range.end, end);
            }
            if start < range.start {
                self.0.insert(start, range.start);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_set_agrees_with_a_list_of_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut set = ByteRanges::default();
        let mut bytes = [false; 48];
        for _ in 0..5000 {
            let start = random.u64(..36);
            let range = start..start + random.u64(..12);
            let listed = |wanted: bool| {
                Vec::from_iter(range.clone().filter(|&at| bytes[at as usize] == wanted))
            };
            assert_eq!(Vec::from_iter(set.within(range.clone()).flatten()), listed(true));
            assert_eq!(
                Vec::from_iter(set.gaps(range.clone()).into_iter().flatten()),
                listed(false)
            );
            let is_inserted = random.bool();
            bytes[range.start as usize..range.end as usize].fill(is_inserted);
            if is_inserted {
                set.insert(range);
            } else {
                set.remove(range);
            }
        }
    }
}
