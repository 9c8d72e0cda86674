//! A short cut for long keys on a processor. A few passes order the keys by their highest bytes,
//! which usually leaves only neighbours out of order. An insertion sort then finishes the work. If
//! a key has too far to go, the passes over all bytes run after all.

use super::Pairs;
use super::runs::RunSorter;
use crate::algorithms::key::{KeyBits, KeyOrder};
use crate::algorithms::launcher::Launches;
use crate::algorithms::shape::Runs;
use crate::{Buffer, Constant, Data, Plain, Result, block, reinterpret};

/// The bytes that get a pass first. Their number is even, so the keys end in their own buffer.
pub(super) const HIGH_BYTES: usize = 4;
/// The most places by which the insertion sort moves a key.
const MAX_DISTANCE: usize = 32;

/// Tries to sort `pairs` by the short cut. If it succeeds, the sorter's later passes do nothing.
pub(super) fn try_short_cut<B: KeyBits, V: Plain + Data>(
    launches: &mut Launches<'_>,
    sorter: &mut RunSorter,
    pairs: &mut Pairs<B, V>,
    spare: &mut Pairs<B, V>,
    order: KeyOrder,
) -> Result<()> {
    let mut all_bytes = std::mem::replace(&mut sorter.sorted_bytes, launches.scratch(1)?);
    let high_bytes = &mut sorter.sorted_bytes;
    let choose = block!(|| {
        let mut bytes = all_bytes[0];
        while bytes.count_ones() > HIGH_BYTES as u32 {
            bytes &= bytes - 1;
        }
        high_bytes[0] = bytes;
    });
    launches.enqueue(1, choose)?;
    pairs.in_passes(spare, HIGH_BYTES, order, |pass| sorter.run(launches, pass))?;

    let bounds = part_bounds(launches, &pairs.keys, &sorter.sorted_bytes, order)?;
    let is_sorted = sort_by_insertion(launches, pairs, &bounds, order)?;
    let conclude = block!(|| {
        if is_sorted.iter().all(|&is_sorted| is_sorted) {
            all_bytes[0] = 0;
        }
    });
    launches.enqueue(1, conclude)?;
    sorter.sorted_bytes = all_bytes;
    Ok(())
}

/// Cuts the keys into parts, of which no two share a value of the high bytes. Returns the start of
/// each part, and then the end of the last.
fn part_bounds<B: KeyBits>(
    launches: &mut Launches<'_>,
    keys: &Buffer<B>,
    high_bytes: &Buffer<u32>,
    order: KeyOrder,
) -> Result<Buffer<usize>> {
    let runs = Runs::short(keys.len());
    let rank = order.rank(keys);
    let size = size_of::<B>() as u32;
    let mut bounds = launches.scratch(runs.count + 1)?;
    let search = block!(|run| {
        let mut mask: B = reinterpret(0u8);
        for byte in 0..size {
            mask = mask.with_byte((high_bytes[0] >> byte & 1) * 0xff, 8 * byte);
        }
        let start = runs.start(run).min(runs.len);
        let mut low = start;
        let mut high = if run == 0 { 0 } else { runs.len };
        while low < high {
            let middle = low + (high - low) / 2;
            if rank(middle) & mask > rank(start - 1) & mask {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        bounds[run] = low;
    });
    launches.enqueue(runs.count + 1, search)?;
    Ok(bounds)
}

/// Sorts each part stably, and returns for each whether that has succeeded. In one that has not,
/// equal keys still have their order.
fn sort_by_insertion<B: KeyBits, V: Plain + Data>(
    launches: &mut Launches<'_>,
    Pairs { keys, values }: &mut Pairs<B, V>,
    bounds: &Buffer<usize>,
    order: KeyOrder,
) -> Result<Buffer<bool>> {
    let parts = bounds.len() - 1;
    let rank_of = order.ranking::<B>();
    let has_values = Constant::new(!values.is_empty());
    let mut is_sorted = launches.scratch(parts)?;
    let insert = block!(|| {
        let part = Runs::own();
        let start = bounds[part];
        is_sorted[part] = true;
        for i in start + 1..bounds[part + 1] {
            let mut place = i;
            while place > start && rank_of(keys[place]) < rank_of(keys[place - 1]) {
                if i - place == MAX_DISTANCE {
                    is_sorted[part] = false;
                    return;
                }
                keys.swap(place, place - 1);
                if has_values {
                    values.swap(place, place - 1);
                }
                place -= 1;
            }
        }
    });
    launches.enqueue(parts, insert)?;
    Ok(is_sorted)
}
