//! Finds the `k` greatest or least keys without sorting the others.
//!
//! A radix select finds the `k`th key byte by byte, from the most significant. Each step counts the
//! next byte of the keys that match so far. Two filters then collect the keys before the `k`th and
//! those equal to it, and only these are sorted.

use super::compact::Compaction;
use super::histogram::count_bins;
use super::key::{Key, KeyBits, KeyOrder, RADIX};
use super::launcher::{Launcher, Launches};
use super::sort::sort_pairs;
use crate::{Block, Buffer, Result, block, reinterpret};

/// Returns the `k` greatest keys, from the greatest down, and their indices. If there are fewer
/// keys, it returns them all. Keys are ordered as by [`sort`](super::sort), and equal ones by their
/// index.
///
/// ```
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let scores = device.buffer(&[0.1f32, 0.9, 0.4, 0.7])?;
/// let (best, indices) = petrary::algorithms::top_k(&queue, &scores, 2)?;
/// assert_eq!(queue.read(&best)?, [0.9, 0.7]);
/// assert_eq!(queue.read(&indices)?, [1, 3]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn top_k<K: Key>(
    mut queue: impl Launcher,
    keys: &Buffer<K>,
    k: usize,
) -> Result<(Buffer<K>, Buffer<usize>)> {
    let order = KeyOrder::descending::<K>();
    let (first, indices) = first_k::<K::Bits>(&mut queue.launches(), &keys.cast()?, k, order)?;
    Ok((first.cast()?, indices))
}

/// Like [`top_k`], for the `k` least keys, from the least up.
pub fn bottom_k<K: Key>(
    mut queue: impl Launcher,
    keys: &Buffer<K>,
    k: usize,
) -> Result<(Buffer<K>, Buffer<usize>)> {
    let order = KeyOrder::ascending::<K>();
    let (first, indices) = first_k::<K::Bits>(&mut queue.launches(), &keys.cast()?, k, order)?;
    Ok((first.cast()?, indices))
}

fn first_k<B: KeyBits>(
    launches: &mut Launches<'_>,
    keys: &Buffer<B>,
    k: usize,
    order: KeyOrder,
) -> Result<(Buffer<B>, Buffer<usize>)> {
    let len = keys.len();
    let k = k.min(len);
    if k == 0 {
        return Ok((launches.empty()?, launches.empty()?));
    }
    let rank = order.rank(keys);
    let (kth, earlier) = select(launches, len, k, &rank)?;

    let candidates = launches.scratch(2 * k)?;
    let mut first = launches.scratch(k)?;
    let mut indices = launches.scratch(k)?;
    for is_tie in [false, true] {
        let keeps = block!(|i| if is_tie { rank(i) == kth[0] } else { rank(i) < kth[0] });
        let mut half = candidates.slice(usize::from(is_tie) * k..)?.slice(..k)?;
        Compaction { len, keeps, value: block!(|i| i), keeps_rest: false }
            .run(launches, &mut half)?;
    }
    let gather = block!(|j| {
        let index = candidates[if j < earlier[0] { j } else { k + j - earlier[0] }];
        indices[j] = index;
        first[j] = keys[index];
    });
    launches.enqueue(k, gather)?;
    sort_pairs(launches, first.slice(..)?, &mut indices, order)?;
    Ok((first, indices))
}

/// Returns the `k`th least rank, counting from 1, and the number of ranks that are less.
fn select<B: KeyBits>(
    launches: &mut Launches<'_>,
    len: usize,
    k: usize,
    rank: &Block<'_, fn(usize) -> B>,
) -> Result<(Buffer<B>, Buffer<usize>)> {
    let mut kth = launches.zeros::<B>(1)?;
    let mut earlier = launches.zeros::<usize>(1)?;
    let mut known_bytes = [0u8; 16];
    for byte in (0..size_of::<B>()).rev() {
        let known: B = reinterpret(known_bytes);
        let shift = 8 * byte as u32;
        let bin = block!(|i| {
            let rank = rank(i);
            if rank & known == kth[0] { rank.word_at(shift) as u8 as usize } else { usize::MAX }
        });
        let counts = count_bins(launches, len, RADIX, bin)?;
        let choose = block!(|| {
            // The `k`th is in the first bin at whose end `k` ranks have been passed.
            let mut passed = earlier[0];
            let mut digit = 0;
            let mut before_digit = passed;
            for bin in 0..RADIX {
                passed += counts[bin];
                if passed < k {
                    digit += 1;
                    before_digit = passed;
                }
            }
            earlier[0] = before_digit;
            kth[0] = kth[0].with_byte(digit, shift);
        });
        launches.enqueue(1, choose)?;
        known_bytes[byte] = 0xff;
    }
    Ok((kth, earlier))
}
