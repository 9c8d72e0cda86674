//! The kernels of a scan. With look-back it is one pass. Otherwise a first pass finds the total of
//! each run, and a scan of those totals tells each run where it starts.

use super::fold::{Operator, scan_lanes};
use super::launcher::Launches;
use super::look_back::{self, take_tile, total_before};
use super::shape::{Gpu, MAX_ITEMS, NEIGHBOURS, Runs, Shape, Tile};
use super::totals::{run_totals, run_unit};
use crate::{Block, Buffer, Constant, Data, Plain, Result, block, group, sub_group};

/// The most tiles that one group takes alone, which saves two launches.
const SINGLE_RUN_TILES: usize = 8;
/// The most cores of a processor on which a sum is cut into one part for each. With more, that
/// saves less than a slow core may cost.
const FEW_CORES: usize = 4;

/// Where a scan finds its values, and what becomes of its results.
pub(super) struct Scan<'a, T> {
    pub len: usize,
    pub value: Block<'a, fn(usize) -> T>,
    /// Takes an index, the total of the values before it, and the total that includes its own.
    pub write: Block<'a, fn(usize, T, T)>,
    /// Takes the total of all values, once.
    pub finish: Block<'a, fn(T)>,
}

pub(super) fn scan_in_place<T: Plain + Data>(
    launches: &mut Launches<'_>,
    values: &mut Buffer<T>,
    operator: &Operator<'_, T>,
    is_inclusive: bool,
) -> Result<()> {
    let input = values.slice(..)?;
    let is_inclusive = Constant::new(is_inclusive);
    let scan = Scan {
        len: input.len(),
        value: block!(|i| input[i]),
        write: block!(|i, before, through| values[i] = if is_inclusive { through } else { before }),
        finish: block!(|_total| {}),
    };
    scan.run(launches, operator)
}

/// Returns, for each run, the total of its values and all before them.
pub(super) fn run_ends<T: Plain + Data>(
    launches: &mut Launches<'_>,
    runs: Runs,
    value: Block<'_, fn(usize) -> T>,
    operator: &Operator<'_, T>,
) -> Result<Buffer<T>> {
    let totals = run_totals(launches, runs, value, operator)?;
    if runs.count == 1 {
        return Ok(totals);
    }
    let mut ends = launches.scratch(runs.count)?;
    let scan = Scan {
        len: runs.count,
        value: block!(|i| totals[i]),
        write: block!(|i, _before, through| ends[i] = through),
        finish: block!(|_total| {}),
    };
    scan.run_in(launches, Runs::single(runs.count), operator)?;
    Ok(ends)
}

/// Returns the runs of a GPU that does not look back. If there are several, each has whole tiles.
pub(super) fn runs_of_tiles(gpu: Gpu, tile: Tile, len: usize) -> Runs {
    if len <= SINGLE_RUN_TILES * tile.len {
        return Runs::single(len);
    }
    let mut unit = run_unit(gpu);
    while !unit.is_multiple_of(tile.len) {
        unit += run_unit(gpu);
    }
    Runs::of(len, unit, 2 * gpu.resident_groups)
}

impl<T: Plain + Data> Scan<'_, T> {
    pub fn run(self, launches: &mut Launches<'_>, operator: &Operator<'_, T>) -> Result<()> {
        if self.len == 0 {
            return Ok(());
        }
        let runs = match Shape::of(launches.device()) {
            Shape::Processor(processor)
                if operator.is_commutative && processor.cores <= FEW_CORES =>
            {
                return self.in_parts(launches, processor.cores, operator);
            }
            Shape::Processor(_) => Runs::short(self.len),
            Shape::Gpu(gpu) if Self::looks_back(gpu) => {
                Runs::of(self.len, Self::tile(gpu).len, usize::MAX)
            }
            Shape::Gpu(gpu) => runs_of_tiles(gpu, Self::tile(gpu), self.len),
        };
        self.run_in(launches, runs, operator)
    }

    fn looks_back(gpu: Gpu) -> bool {
        gpu.looks_back && size_of::<T>() <= look_back::MAX_BYTES
    }

    fn tile(gpu: Gpu) -> Tile {
        gpu.tile(gpu.items_for::<T>())
    }

    fn run_in(
        self,
        launches: &mut Launches<'_>,
        runs: Runs,
        operator: &Operator<'_, T>,
    ) -> Result<()> {
        let shape = Shape::of(launches.device());
        let looks_back =
            runs.count > 1 && matches!(shape, Shape::Gpu(gpu) if Self::looks_back(gpu));
        // The first run starts from the identity, so one run alone reads no ends.
        let ends = if looks_back || runs.count == 1 {
            launches.empty()?
        } else {
            run_ends(launches, runs, self.value.clone(), operator)?
        };
        match shape {
            Shape::Processor(_) => self.on_processor(launches, runs, &ends, operator),
            Shape::Gpu(gpu) => {
                self.on_gpu(launches, Self::tile(gpu), runs, looks_back, &ends, operator)
            }
        }
    }

    fn on_processor(
        self,
        launches: &mut Launches<'_>,
        runs: Runs,
        ends: &Buffer<T>,
        &Operator { identity, ref combine, .. }: &Operator<'_, T>,
    ) -> Result<()> {
        let Self { value, write, finish, .. } = self;
        let kernel = block!(|| {
            let run = Runs::own();
            let mut total = if run == 0 { identity } else { ends[run - 1] };
            runs.for_each(run, |i| {
                let through = combine(total, value(i));
                write(i, total, through);
                total = through;
            });
            if run == runs.count - 1 {
                finish(total);
            }
        });
        launches.enqueue(runs.count, kernel)
    }

    /// Gives each core one part of the runs. The first pass then leaves out the last part, which
    /// pays where memory is slower than the operator.
    fn in_parts(
        self,
        launches: &mut Launches<'_>,
        cores: usize,
        operator: &Operator<'_, T>,
    ) -> Result<()> {
        let Self { value, write, finish, len } = self;
        let runs = Runs::short(len);
        let part_runs = runs.count.div_ceil(cores);
        let parts = runs.count.div_ceil(part_runs);
        let ends = match (parts - 1) * part_runs {
            0 => launches.empty()?,
            count => {
                let earlier = Runs { count, len: count * runs.run_len, ..runs };
                run_ends(launches, earlier, value.clone(), operator)?
            }
        };
        let &Operator { identity, ref combine, .. } = operator;
        let kernel = block!(|| {
            let part = Runs::own();
            let first = part * part_runs;
            let mut before_run = if part == 0 { identity } else { ends[first - 1] };
            let mut total = before_run;
            for run in first..(first + part_runs).min(runs.count) {
                total = before_run;
                // Each run is also added up alone, so that a large float does not swallow the rest.
                let mut run_total = identity;
                runs.for_each(run, |i| {
                    let next = value(i);
                    let through = combine(total, next);
                    write(i, total, through);
                    total = through;
                    run_total = combine(run_total, next);
                });
                before_run = combine(before_run, run_total);
            }
            if part == parts - 1 {
                finish(total);
            }
        });
        launches.enqueue(parts, kernel)
    }

    fn on_gpu(
        self,
        launches: &mut Launches<'_>,
        tile: Tile,
        runs: Runs,
        looks_back: bool,
        ends: &Buffer<T>,
        &Operator { identity, ref combine, .. }: &Operator<'_, T>,
    ) -> Result<()> {
        let Self { value, write, finish, len } = self;
        let mut states = match looks_back {
            true => look_back::new_states::<T>(launches, runs.count)?,
            false => launches.empty()?,
        };
        let tiles_per_run = runs.run_len.div_ceil(tile.len);
        let whole_chunks = len / (tile.lanes * tile.items);
        let shape = Constant::new(tile);
        let looks_back = Constant::new(looks_back);
        let words = Constant::new(look_back::words_of::<T>());
        let kernel = block!(|| {
            let tile = shape;
            group::require_size(tile.group_size);
            sub_group::require_size(tile.lanes);
            let lane = tile.local_id() % tile.lanes;
            let sub_group = tile.local_id() / tile.lanes;
            let run = if looks_back { take_tile(&mut states, runs.count) } else { group::id()[0] };
            let mut chunk_totals = group::shared_slice::<T>(tile.sub_groups);
            let mut exchange = group::shared::<[T; 2]>();
            let mut before_tile = if looks_back || run == 0 { identity } else { ends[run - 1] };

            let rounds = if looks_back { 1 } else { tiles_per_run };
            for round in 0..rounds {
                let chunk = (run * rounds + round) * tile.sub_groups + sub_group;
                let mut own = [identity; MAX_ITEMS];
                if chunk < whole_chunks {
                    for k in 0..tile.items {
                        own[k] = value(tile.neighbour(chunk, lane, k));
                    }
                } else {
                    for k in 0..tile.items {
                        let i = tile.neighbour(chunk, lane, k);
                        if i < len {
                            own[k] = value(i);
                        }
                    }
                }

                // In each row, find the total of the chunk's values before this lane's.
                let mut before_own = [identity; MAX_ITEMS / NEIGHBOURS];
                let mut chunk_total = identity;
                for row in 0..tile.items / NEIGHBOURS {
                    let mut total = own[row * NEIGHBOURS];
                    for k in 1..NEIGHBOURS {
                        total = combine(total, own[row * NEIGHBOURS + k]);
                    }
                    let through = scan_lanes(total, lane, tile.lanes, combine);
                    let before = sub_group::shuffle_up(through, 1);
                    before_own[row] =
                        if lane == 0 { chunk_total } else { combine(chunk_total, before) };
                    chunk_total = combine(chunk_total, sub_group::shuffle(through, tile.lanes - 1));
                }
                if lane == 0 {
                    chunk_totals[sub_group] = chunk_total;
                }
                group::barrier();

                let mut before_chunk = identity;
                let mut tile_total = identity;
                for other in 0..tile.sub_groups {
                    if other == sub_group {
                        before_chunk = tile_total;
                    }
                    tile_total = combine(tile_total, chunk_totals[other]);
                }
                if looks_back {
                    before_tile = total_before(
                        &mut states,
                        &mut exchange,
                        words,
                        run,
                        tile_total,
                        identity,
                        combine,
                    );
                } else {
                    // The next round overwrites the totals.
                    group::barrier();
                }
                before_chunk = combine(before_tile, before_chunk);
                before_tile = combine(before_tile, tile_total);

                let mut total = identity;
                if chunk < whole_chunks {
                    for k in 0..tile.items {
                        if k % NEIGHBOURS == 0 {
                            total = combine(before_chunk, before_own[k / NEIGHBOURS]);
                        }
                        let through = combine(total, own[k]);
                        write(tile.neighbour(chunk, lane, k), total, through);
                        total = through;
                    }
                } else {
                    for k in 0..tile.items {
                        if k % NEIGHBOURS == 0 {
                            total = combine(before_chunk, before_own[k / NEIGHBOURS]);
                        }
                        let through = combine(total, own[k]);
                        let i = tile.neighbour(chunk, lane, k);
                        if i < len {
                            write(i, total, through);
                        }
                        total = through;
                    }
                }
            }
            if run == runs.count - 1 && tile.local_id() == 0 {
                finish(before_tile);
            }
        });
        launches.enqueue(tile.range(runs.count), kernel)
    }
}
