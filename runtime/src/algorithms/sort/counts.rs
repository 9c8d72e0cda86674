//! Counts the keys with each digit, before the passes of a radix sort on a GPU.

use crate::algorithms::fold::Operator;
use crate::algorithms::key::{KeyBits, KeyOrder, RADIX, digit_of};
use crate::algorithms::launcher::Launches;
use crate::algorithms::scan_kernels::scan_in_place;
use crate::algorithms::shape::{Gpu, Runs, Tile};
use crate::{Buffer, Constant, Result, atomic, block, group};

/// The keys that a work-item loads before it counts them.
const ITEMS: usize = 8;

/// Adds the number of keys with each digit to `totals`, for all passes at once.
pub(super) fn count_all_digits<B: KeyBits>(
    launches: &mut Launches<'_>,
    gpu: Gpu,
    keys: &Buffer<B>,
    order: KeyOrder,
    totals: &mut Buffer<u32>,
) -> Result<()> {
    let tile = gpu.tile(ITEMS);
    let runs = Runs::of(keys.len(), tile.len, gpu.resident_groups);
    let shape = Constant::new(tile);
    let passes = Constant::new(size_of::<B>());
    let bins = Constant::new(totals.len());
    let digits = Constant::new(order.digits::<B>());
    let is_float = Constant::new(order.is_float());
    let count = block!(|| {
        let tile = shape;
        group::require_size(tile.group_size);
        let me = tile.local_id();
        let run = group::id()[0];
        let mut counts = group::shared_slice::<u32>(bins);
        let last = keys.len() - 1;
        for start in (runs.start(run)..runs.end(run)).step_by(tile.len) {
            let mut own = [keys[0]; ITEMS];
            for k in 0..ITEMS {
                own[k] = keys[(start + k * tile.group_size + me).min(last)];
            }
            for k in 0..ITEMS {
                if start + k * tile.group_size + me <= last {
                    for pass in 0..passes {
                        let bin = digit_of(own[k], digits[pass], is_float);
                        atomic::fetch_add(&mut counts[pass * RADIX + bin], 1);
                    }
                }
            }
        }
        group::barrier();
        for bin in (me..counts.len()).step_by(tile.group_size) {
            atomic::fetch_add(&mut totals[bin], counts[bin]);
        }
    });
    launches.enqueue(tile.range(runs.count), count)
}

/// Returns the place in the output of the first key with each digit in each run, digit by digit.
pub(super) fn count_runs<B: KeyBits>(
    launches: &mut Launches<'_>,
    tile: Tile,
    runs: Runs,
    keys: &Buffer<B>,
    order: KeyOrder,
    pass: usize,
) -> Result<Buffer<usize>> {
    let mut places = launches.scratch::<usize>(RADIX * runs.count)?;
    let digit = order.digit::<B>(pass);
    let group_size = Constant::new(tile.group_size);
    let is_float = Constant::new(order.is_float());
    let count = block!(|| {
        group::require_size(group_size);
        let me = group::local_id()[0];
        let run = group::id()[0];
        let mut counts = group::shared::<[u32; RADIX]>();
        for i in (runs.start(run) + me..runs.end(run)).step_by(group_size) {
            atomic::fetch_add(&mut counts[digit_of(keys[i], digit, is_float)], 1);
        }
        group::barrier();
        for bin in (me..RADIX).step_by(group_size) {
            places[bin * runs.count + run] = counts[bin] as usize;
        }
    });
    launches.enqueue(tile.range(runs.count), count)?;
    scan_in_place(launches, &mut places, &Operator::addition(), false)?;
    Ok(places)
}
