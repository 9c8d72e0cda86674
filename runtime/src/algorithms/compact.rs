//! The kernels of filters and partitions. A kept value's place is the number of kept values before
//! it, which is found as in a [scan](super::scan_kernels).

use std::ops::Range;

use super::fold::Operator;
use super::launcher::Launches;
use super::look_back::{self, take_tile, total_before};
use super::scan_kernels::{run_ends, runs_of_tiles, scan_in_place};
use super::shape::{Gpu, MAX_ITEMS, Processor, Runs, Shape};
use crate::{
    Block, Buffer, Constant, Data, Plain, Result, block, device, group, reinterpret, sub_group,
};

/// On a processor, the values whose flags share a word.
const MASK_BITS: usize = u64::BITS as usize;
/// On a processor, the values that are copied without a branch.
const BURST: usize = 8;
/// On a GPU, the largest value that waits in registers for its place.
const MAX_HELD_BYTES: usize = 16;

pub(super) struct Compaction<'k, 'v, T> {
    pub len: usize,
    pub keeps: Block<'k, fn(usize) -> bool>,
    /// The value at an index. It may be called whether or not the value is kept.
    pub value: Block<'v, fn(usize) -> T>,
    /// Whether the other values follow the kept ones.
    pub keeps_rest: bool,
}

impl<T: Plain + Data> Compaction<'_, '_, T> {
    /// Writes as many values as fit, and returns a buffer with the number of kept ones.
    pub fn run(self, launches: &mut Launches<'_>, out: &mut Buffer<T>) -> Result<Buffer<usize>> {
        match Shape::of(launches.device()) {
            Shape::Processor(processor) => self.on_processor(launches, processor, out),
            Shape::Gpu(gpu) => self.on_gpu(launches, gpu, out),
        }
    }

    /// Returns a bit for each value that is kept, and the number of those up to each run's end.
    fn mark(
        &self,
        launches: &mut Launches<'_>,
        lanes: usize,
        runs: Runs,
    ) -> Result<(Buffer<u64>, Buffer<usize>)> {
        let mut masks = launches.scratch::<u64>(runs.len.div_ceil(MASK_BITS))?;
        let mut counts = launches.scratch::<usize>(runs.count)?;
        let keeps = &self.keeps;
        let range = runs.count * lanes;
        let lanes = Constant::new(lanes);
        let kernel = block!(|| {
            group::require_size(lanes);
            sub_group::require_size(lanes);
            let run = group::id()[0];
            let lane = group::local_id()[0];
            let mut count = 0;
            for word in words_of(runs, run, masks.len()) {
                let mut mask = 0;
                if word < runs.len / MASK_BITS {
                    for row in 0..MASK_BITS / lanes {
                        let is_kept = keeps(word * MASK_BITS + row * lanes + lane);
                        mask |= sub_group::ballot(is_kept) << (row * lanes);
                    }
                } else {
                    for row in 0..MASK_BITS / lanes {
                        let i = word * MASK_BITS + row * lanes + lane;
                        mask |= sub_group::ballot(i < runs.len && keeps(i)) << (row * lanes);
                    }
                }
                count += mask.count_ones() as usize;
                if lane == 0 {
                    masks[word] = mask;
                }
            }
            if lane == 0 {
                counts[run] = count;
            }
        });
        launches.enqueue(range, kernel)?;
        if runs.count > 1 {
            scan_in_place(launches, &mut counts, &Operator::addition(), true)?;
        }
        Ok((masks, counts))
    }

    /// Walks along the set bits of masks, which takes no branch that depends on one value.
    fn on_processor(
        self,
        launches: &mut Launches<'_>,
        processor: Processor,
        out: &mut Buffer<T>,
    ) -> Result<Buffer<usize>> {
        let runs = Runs::short(self.len);
        let (masks, ends) = self.mark(launches, processor.lanes, runs)?;
        let value = &self.value;
        let keeps_rest = Constant::new(self.keeps_rest);
        let kernel = block!(|| {
            let run = Runs::own();
            let mut copy = |mut place: usize, end: usize, flip: u64| {
                let end = end.min(out.len());
                for word in words_of(runs, run, masks.len()) {
                    let mut mask = masks[word] ^ flip;
                    let count = mask.count_ones() as usize;
                    let mut next_index = || {
                        let bit = mask.trailing_zeros() as usize % MASK_BITS;
                        mask &= mask.wrapping_sub(1);
                        word * MASK_BITS + bit
                    };
                    if word < runs.len / MASK_BITS && place < end.saturating_sub(MASK_BITS) {
                        // Whole bursts make the loop's end easier to predict. Later values
                        // overwrite the excess.
                        for burst in 0..(count + BURST - 1) / BURST {
                            for k in 0..BURST {
                                out[place + burst * BURST + k] = value(next_index());
                            }
                        }
                    } else {
                        for k in 0..count {
                            let i = next_index();
                            if i < runs.len && place + k < out.len() {
                                out[place + k] = value(i);
                            }
                        }
                    }
                    place += count;
                }
            };
            let kept_before = if run == 0 { 0 } else { ends[run - 1] };
            copy(kept_before, ends[run], 0);
            if keeps_rest {
                let all_kept = ends[runs.count - 1];
                let end = all_kept + runs.end(run) - ends[run];
                copy(all_kept + runs.start(run) - kept_before, end, u64::MAX);
            }
        });
        launches.enqueue(runs.count, kernel)?;
        ends.slice(runs.count - 1..)
    }

    fn on_gpu(
        self,
        launches: &mut Launches<'_>,
        gpu: Gpu,
        out: &mut Buffer<T>,
    ) -> Result<Buffer<usize>> {
        let tile = gpu.tile(gpu.items_for::<T>());
        // A partition needs the number of all kept values before it can place any other.
        let looks_back = gpu.looks_back && !self.keeps_rest;
        let runs = match looks_back {
            true => Runs::of(self.len, tile.len, usize::MAX),
            false => runs_of_tiles(gpu, tile, self.len),
        };
        let (mut states, mut ends) = match looks_back {
            true => (look_back::new_states::<usize>(launches, runs.count)?, launches.scratch(1)?),
            false => {
                let count = block!(|i| (self.keeps)(i) as usize);
                (launches.empty()?, run_ends(launches, runs, count, &Operator::addition())?)
            }
        };
        let Self { len, keeps, value, keeps_rest } = self;
        let tiles_per_run = runs.run_len.div_ceil(tile.len);
        let whole_chunks = len / (tile.lanes * tile.items);
        let shape = Constant::new(tile);
        let looks_back = Constant::new(looks_back);
        let keeps_rest = Constant::new(keeps_rest);
        let is_short = Constant::new(runs.count * tiles_per_run * tile.len <= u32::MAX as usize);
        let holds_values = Constant::new(size_of::<T>() <= MAX_HELD_BYTES);
        let words = Constant::new(look_back::words_of::<usize>());
        let kernel = block!(|| {
            let tile = shape;
            group::require_size(tile.group_size);
            sub_group::require_size(tile.lanes);
            let lane = tile.local_id() % tile.lanes;
            let sub_group = tile.local_id() / tile.lanes;
            let run = if looks_back { take_tile(&mut states, runs.count) } else { group::id()[0] };
            let mut chunk_counts = group::shared_slice::<u32>(tile.sub_groups);
            let mut exchange = group::shared::<[usize; 2]>();
            let mut before_tile = if looks_back || run == 0 { 0 } else { ends[run - 1] };
            let all_kept = if keeps_rest { ends[runs.count - 1] } else { 0 };

            let rounds = if looks_back { 1 } else { tiles_per_run };
            for round in 0..rounds {
                // Neighbouring lanes have neighbouring values, so that their stores merge.
                let chunk = (run * rounds + round) * tile.sub_groups + sub_group;
                let mut own = [reinterpret::<u8, T>(0); MAX_ITEMS];
                let mut kept_mask = 0u32;
                let mut load = |i: usize, k: usize| {
                    if holds_values {
                        own[k] = value(i);
                    }
                    kept_mask |= (keeps(i) as u32) << k;
                };
                if chunk < whole_chunks {
                    for k in 0..tile.items {
                        let i = tile.striped(chunk, lane, k);
                        load(i, k);
                    }
                } else {
                    for k in 0..tile.items {
                        let i = tile.striped(chunk, lane, k);
                        if i < len {
                            load(i, k);
                        }
                    }
                }
                let chunk_count = sub_group::sum(kept_mask.count_ones());
                if lane == 0 {
                    chunk_counts[sub_group] = chunk_count;
                }
                group::barrier();

                let mut in_tile = 0;
                let mut tile_count = 0;
                for other in 0..tile.sub_groups {
                    if other == sub_group {
                        in_tile = tile_count;
                    }
                    tile_count += chunk_counts[other];
                }
                let tile_count = tile_count as usize;
                if looks_back {
                    let add = |a: usize, b: usize| a + b;
                    before_tile =
                        total_before(&mut states, &mut exchange, words, run, tile_count, 0, add);
                    if run == runs.count - 1 && tile.local_id() == 0 {
                        ends[0] = before_tile + tile_count;
                    }
                } else {
                    // The next round overwrites the counts.
                    group::barrier();
                }

                let lower_lanes = (1 << lane as u32) - 1;
                for k in 0..tile.items {
                    let is_kept = kept_mask & (1 << k) != 0;
                    let kept_lanes = sub_group::ballot(is_kept) as u32;
                    let kept_before =
                        before_tile + (in_tile + (kept_lanes & lower_lanes).count_ones()) as usize;
                    in_tile += kept_lanes.count_ones();
                    // The padding of the last tile gets places beyond the end.
                    let i = tile.striped(chunk, lane, k);
                    let rest_place = all_kept + i - kept_before;
                    let place = if is_kept || !keeps_rest { kept_before } else { rest_place };
                    let place = if is_short { place as u32 as usize } else { place };
                    if is_kept || keeps_rest {
                        // On its own, this test replaces the bounds check.
                        if place < out.len() {
                            out[place] = if holds_values { own[k] } else { value(i) };
                        }
                    }
                }
                before_tile += tile_count;
            }
        });
        launches.enqueue(tile.range(runs.count), kernel)?;
        ends.slice(ends.len() - 1..)
    }
}

/// Returns the indices of a run's masks.
#[device]
#[inline(always)]
fn words_of(runs: Runs, run: usize, masks: usize) -> Range<usize> {
    runs.start(run) / MASK_BITS..(runs.start(run + 1) / MASK_BITS).min(masks)
}
