//! Hands the parts of a task to threads.
//!
//! The parts are cut into *shares* of neighbours. A thread starts with its core's share, and then
//! helps with the others. So a core meets the same part of a buffer in command after command, and
//! finds it in its own cache.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

/// The most shares of a task. Where there are more cores, several start with the same share.
const MAX_SHARES: usize = 8;

/// A task's parts, and which of them have been claimed.
pub struct Parts {
    count: u64,
    shares: usize,
    /// The number of parts in each share but the last ones.
    share_length: u64,
    /// What is left of a share, divided by this, is the length of a claim.
    claim_divisor: u64,
    /// The first unclaimed part of each share.
    next: [AtomicU64; MAX_SHARES],
}

impl Parts {
    /// Returns parts that may start in any order.
    pub fn in_shares(count: u64, cores: usize) -> Self {
        Self::new(count, cores.min(MAX_SHARES), cores)
    }

    /// Returns parts that start in the order of their numbers.
    pub fn in_order(count: u64, cores: usize) -> Self {
        Self::new(count, 1, cores)
    }

    fn new(count: u64, shares: usize, cores: usize) -> Self {
        let share_length = count.div_ceil(shares as u64);
        let start = |share: usize| share_length.saturating_mul(share as u64).min(count).into();
        let claim_divisor = 8 * cores.div_ceil(shares) as u64;
        Self { count, shares, share_length, claim_divisor, next: std::array::from_fn(start) }
    }

    fn end_of(&self, share: usize) -> u64 {
        self.share_length.saturating_mul(share as u64 + 1).min(self.count)
    }

    /// Returns the number of parts that no thread has claimed yet.
    pub fn unclaimed(&self) -> u64 {
        let left = |share| self.end_of(share) - self.next[share].load(Ordering::Relaxed);
        (0..self.shares).map(left).sum()
    }

    /// Claims parts for a thread on this core, until none is left.
    pub fn claims(&self, core: usize) -> impl Iterator<Item = Range<u64>> {
        let shares = (core..core + self.shares).map(|share| share % self.shares);
        shares.flat_map(move |share| std::iter::from_fn(move || self.claim(share)))
    }

    /// Claims the next parts of a share. Claims shrink towards its end, so that all threads finish
    /// together.
    fn claim(&self, share: usize) -> Option<Range<u64>> {
        let end = self.end_of(share);
        let after = |start: u64| start + (end - start).div_ceil(self.claim_divisor);
        let advance = |start| (start < end).then(|| after(start));
        let start = self.next[share].fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance);
        start.ok().map(|start| start..after(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_core_alone_claims_each_part_once() {
        for count in [0, 1, 2, 7, 9, 1000] {
            for (cores, core) in [(1, 5), (2, 1), (3, 2), (64, 0), (64, 45)] {
                let parts = Parts::in_shares(count, cores);
                assert_eq!(parts.unclaimed(), count);
                let mut claimed = Vec::from_iter(parts.claims(core).flatten());
                claimed.sort_unstable();
                assert_eq!(claimed, Vec::from_iter(0..count), "core {core} of {cores}");
                assert_eq!(parts.unclaimed(), 0);
            }
        }
    }

    #[test]
    fn a_core_starts_with_its_own_share_unless_the_order_matters() {
        let first = |parts: Parts| parts.claims(2).flatten().next();
        assert_eq!(first(Parts::in_shares(100, 4)), Some(50));
        assert_eq!(first(Parts::in_order(100, 4)), Some(0));
    }
}
