//! Reduces each run of values to its total. That is all of a reduction, and the first step of a
//! scan or a filter that cannot look back.

use super::fold::{Operator, reduce_lanes};
use super::launcher::Launches;
use super::shape::{Gpu, NEIGHBOURS, Runs, Shape};
use crate::{Block, Buffer, Constant, Data, Plain, Result, block, group, sub_group};

/// The most values that a work-item of a GPU loads at once.
const ITEMS: usize = 16;

/// Returns a buffer with one value: `value(i)` for all `i` below `len`, combined.
pub(super) fn total<T: Plain + Data>(
    launches: &mut Launches<'_>,
    len: usize,
    value: Block<'_, fn(usize) -> T>,
    operator: &Operator<'_, T>,
) -> Result<Buffer<T>> {
    let shape = Shape::of(launches.device());
    let runs = match shape {
        Shape::Processor(_) => Runs::short(len),
        Shape::Gpu(gpu) => Runs::of(len, gpu.tile(ITEMS).len, 2 * gpu.resident_groups),
    };
    let totals = run_totals(launches, runs, value, operator)?;
    if runs.count == 1 {
        return Ok(totals);
    }
    run_totals(launches, Runs::single(runs.count), block!(|i| totals[i]), operator)
}

/// Returns the total of each run. On a GPU, the runs are multiples of [`run_unit`], or one.
pub(super) fn run_totals<T: Plain + Data>(
    launches: &mut Launches<'_>,
    runs: Runs,
    value: Block<'_, fn(usize) -> T>,
    operator: &Operator<'_, T>,
) -> Result<Buffer<T>> {
    let mut totals = launches.scratch(runs.count)?;
    match Shape::of(launches.device()) {
        Shape::Processor(processor) => {
            let lanes = if operator.is_commutative { processor.lanes } else { 1 };
            on_processor(launches, lanes, runs, value, operator, &mut totals)
        }
        Shape::Gpu(gpu) => on_gpu(launches, gpu, runs, value, operator, &mut totals),
    }?;
    Ok(totals)
}

/// Returns the number of values that the length of each run is a multiple of.
pub(super) fn run_unit(gpu: Gpu) -> usize {
    gpu.tile(ITEMS).len
}

/// Gives each run to a group of SIMD lanes, which take its values in turn.
fn on_processor<T: Plain + Data>(
    launches: &mut Launches<'_>,
    lanes: usize,
    runs: Runs,
    value: Block<'_, fn(usize) -> T>,
    &Operator { identity, ref combine, .. }: &Operator<'_, T>,
    totals: &mut Buffer<T>,
) -> Result<()> {
    let range = runs.count * lanes;
    let rows_per_run = runs.run_len.div_ceil(lanes);
    let whole_rows = runs.len / lanes;
    let lanes = Constant::new(lanes);
    let kernel = block!(|| {
        group::require_size(lanes);
        let run = group::id()[0];
        let lane = group::local_id()[0];
        let mut own = identity;
        for row in run * rows_per_run..((run + 1) * rows_per_run).min(whole_rows) {
            own = combine(own, value(row * lanes + lane));
        }
        let rest = whole_rows * lanes + lane;
        if run == runs.count - 1 && rest < runs.len {
            own = combine(own, value(rest));
        }
        let mut lane_totals = group::shared_slice::<T>(lanes);
        lane_totals[lane] = own;
        group::barrier();
        if lane == 0 {
            for other in 1..lanes {
                own = combine(own, lane_totals[other]);
            }
            totals[run] = own;
        }
    });
    launches.enqueue(range, kernel)
}

/// Gives each run to a group, whose sub-groups take it chunk by chunk.
fn on_gpu<T: Plain + Data>(
    launches: &mut Launches<'_>,
    gpu: Gpu,
    runs: Runs,
    value: Block<'_, fn(usize) -> T>,
    &Operator { identity, ref combine, is_commutative }: &Operator<'_, T>,
    totals: &mut Buffer<T>,
) -> Result<()> {
    // A power of two divides every run.
    let tile = gpu.tile(1 << gpu.items_for::<T>().min(ITEMS).ilog2());
    let rounds = runs.run_len.div_ceil(tile.len);
    let whole_chunks = runs.len / (tile.lanes * tile.items);
    let shape = Constant::new(tile);
    let is_commutative = Constant::new(is_commutative);
    let kernel = block!(|| {
        let tile = shape;
        group::require_size(tile.group_size);
        sub_group::require_size(tile.lanes);
        let run = group::id()[0];
        let lane = tile.local_id() % tile.lanes;
        let sub_group = tile.local_id() / tile.lanes;
        let mut own = identity;
        for round in 0..rounds {
            // To keep the order, a sub-group takes consecutive chunks.
            let chunk = match is_commutative {
                true => (run * rounds + round) * tile.sub_groups + sub_group,
                false => (run * tile.sub_groups + sub_group) * rounds + round,
            };
            let mut rows = [identity; ITEMS / NEIGHBOURS];
            if chunk < whole_chunks {
                for k in 0..tile.items {
                    let next = value(tile.neighbour(chunk, lane, k));
                    let row = k / NEIGHBOURS;
                    rows[row] = if k % NEIGHBOURS == 0 { next } else { combine(rows[row], next) };
                }
            } else {
                for k in 0..tile.items {
                    let i = tile.neighbour(chunk, lane, k);
                    if i < runs.len {
                        rows[k / NEIGHBOURS] = combine(rows[k / NEIGHBOURS], value(i));
                    }
                }
            }
            for row in 0..tile.items / NEIGHBOURS {
                let total = match is_commutative {
                    true => rows[row],
                    false => reduce_lanes(rows[row], lane, tile.lanes, combine),
                };
                own = combine(own, total);
            }
        }
        if is_commutative {
            own = reduce_lanes(own, lane, tile.lanes, combine);
        }
        let mut sub_group_totals = group::shared_slice::<T>(tile.sub_groups);
        if lane == 0 {
            sub_group_totals[sub_group] = own;
        }
        group::barrier();
        if tile.local_id() == 0 {
            for other in 1..tile.sub_groups {
                own = combine(own, sub_group_totals[other]);
            }
            totals[run] = own;
        }
    });
    launches.enqueue(tile.range(runs.count), kernel)
}
