//! A pass of the radix sort on a GPU. A group sorts a tile of keys by their digit in shared memory,
//! so that keys with the same digit go to memory side by side.
//!
//! Where groups may wait for each other, a tile learns the places of its keys by looking back at
//! the tiles before it, and a pass reads the keys once (Adinets and Merrill's "Onesweep").
//! Elsewhere each group has a run of tiles, and earlier launches count its digits and add them up.

use super::counts::{count_all_digits, count_runs};
use super::{Pairs, Pass};
use crate::algorithms::key::{KeyBits, KeyOrder, RADIX, digit_of};
use crate::algorithms::launcher::Launches;
use crate::algorithms::shape::{Gpu, Runs, Tile};
use crate::{Buffer, Constant, Data, Plain, Result, atomic, block, device, group, sub_group};

/// The most keys of one work-item.
const MAX_KEYS: usize = 24;
/// The most digits that one work-item looks after, which is in the smallest group.
const MAX_OWN_DIGITS: usize = 16;

// A tile's state for one digit is a word, with a stage in the top two bits and a count below them.
// Stages count on from pass to pass and wrap, so that the states need no clearing in between.
const STAGE: u32 = 1 << 30;
/// The stage in which the count is that of the tile's own keys.
const COUNTED: u32 = STAGE;
/// The stage in which the count is the place after the tile's last key with this digit.
const PLACED: u32 = 2 * STAGE;
/// The earlier tiles whose states are loaded at once, which shortens a look-back's chain of waits.
const WINDOW: usize = 4;

pub(super) struct TileSorter {
    tile: Tile,
    /// The keys of each group. With look-back, they are one tile.
    runs: Runs,
    looks_back: bool,
    /// With look-back: for each pass, the number of keys with each digit.
    totals: Buffer<u32>,
    /// With look-back: for each pass, the number of tiles that groups have taken.
    tickets: Buffer<u32>,
    /// With look-back: for each tile, the state of each digit.
    states: Buffer<u32>,
}

impl TileSorter {
    pub fn new<B: KeyBits, V>(
        launches: &mut Launches<'_>,
        gpu: Gpu,
        pairs: &Pairs<B, V>,
        order: KeyOrder,
    ) -> Result<Self> {
        let keys = &pairs.keys;
        let pair_bytes = pairs.pair_bytes();
        let tile_bytes = (gpu.local_bytes / 4).min(32 << 10);
        let most_items = gpu.items_for::<u32>().min(MAX_KEYS);
        let items = (tile_bytes / pair_bytes / (gpu.lanes * gpu.sub_groups)).clamp(1, most_items);
        let tile = gpu.tile(items);
        let looks_back = gpu.looks_back && keys.len() + tile.len < STAGE as usize;
        let most_runs = if looks_back { usize::MAX } else { 2 * gpu.resident_groups };
        let runs = Runs::of(keys.len(), tile.len, most_runs);

        let passes = if looks_back { size_of::<B>() } else { 0 };
        let tiles = if looks_back { runs.count } else { 0 };
        // One launch clears all three.
        let words = launches.zeros::<u32>((tiles + passes) * RADIX + passes)?;
        let states = words.slice(..tiles * RADIX)?;
        let mut totals = words.slice(tiles * RADIX..(tiles + passes) * RADIX)?;
        let tickets = words.slice((tiles + passes) * RADIX..)?;
        if looks_back {
            count_all_digits(launches, gpu, keys, order, &mut totals)?;
        }
        Ok(Self { tile, runs, looks_back, totals, tickets, states })
    }

    pub fn run<B: KeyBits, V: Plain + Data>(
        &mut self,
        launches: &mut Launches<'_>,
        pass: Pass<'_, B, V>,
    ) -> Result<()> {
        let Self { runs, ref totals, ref mut tickets, ref mut states, .. } = *self;
        let digit = pass.order.digit::<B>(pass.index);
        let Pairs { keys, values } = pass.from;
        let Pairs { keys: sorted_keys, values: sorted_values } = pass.to;
        let run_places = match self.looks_back {
            true => launches.empty()?,
            false => count_runs(launches, self.tile, runs, keys, pass.order, pass.index)?,
        };
        // The compiler cannot tell that this is `digit`, so it keeps no key's digit in a register.
        let same_digit = digit;
        let pass_index = pass.index;
        let first_stage = PLACED.wrapping_mul(pass.index as u32);
        // It pads the last tile, and gets places beyond the end.
        let last_key = pass.order.last::<B>();
        let tiles_per_run = runs.run_len / self.tile.len;
        let whole_tiles = runs.len / self.tile.len;
        let shape = Constant::new(self.tile);
        let looks_back = Constant::new(self.looks_back);
        let is_short = Constant::new(runs.count * runs.run_len <= u32::MAX as usize);
        let is_float = Constant::new(pass.order.is_float());
        let has_values = Constant::new(!values.is_empty());
        let staged_value_count = Constant::new(if values.is_empty() { 1 } else { self.tile.len });
        let cursor_count = Constant::new(self.tile.sub_groups * RADIX);
        let own_digits = Constant::new(RADIX.div_ceil(self.tile.group_size));

        let scatter = block!(|| {
            let tile = shape;
            group::require_size(tile.group_size);
            sub_group::require_size(tile.lanes);
            let me = tile.local_id();
            let lane = me % tile.lanes;
            let sub_group = me / tile.lanes;
            // Groups may start in any order, and must wait only for those that have started.
            let mut ticket = 0;
            if looks_back && me == 0 {
                ticket = atomic::fetch_add(&mut tickets[pass_index], 1);
            }
            // For each sub-group and digit: first its count, and then its next place in the tile.
            let mut cursors = group::shared_slice::<u32>(cursor_count);
            // For each digit, the distance from a place in the tile to that in the output.
            let mut distances = group::shared::<[usize; RADIX]>();
            let mut staged_keys = group::shared_slice::<B>(tile.len);
            let mut staged_values = group::shared_slice::<V>(staged_value_count);
            let run = match looks_back {
                true => (group::broadcast(ticket, 0) as usize).min(runs.count - 1),
                false => group::id()[0],
            };

            // The next place in the output for each of this work-item's digits.
            let mut places = [0; MAX_OWN_DIGITS];
            let first_digit = me * own_digits;
            let has_digits = first_digit < RADIX;
            if !looks_back && has_digits {
                for k in 0..own_digits {
                    places[k] = run_places[(first_digit + k) * runs.count + run];
                }
            }

            let rounds = if looks_back { 1 } else { tiles_per_run };
            for round in 0..rounds {
                let tile_index = run * rounds + round;
                let mut own_keys = [last_key; MAX_KEYS];
                let mut own_values = [crate::reinterpret::<u8, V>(0); MAX_KEYS];
                let first_in_tile = sub_group * tile.lanes * tile.items + lane;
                if tile_index < whole_tiles {
                    let first = tile_index * tile.len + first_in_tile;
                    for k in 0..tile.items {
                        own_keys[k] = keys[first + k * tile.lanes];
                        if has_values {
                            own_values[k] = values[first + k * tile.lanes];
                        }
                    }
                } else {
                    for k in 0..tile.items {
                        let i = tile_index * tile.len + first_in_tile + k * tile.lanes;
                        if i < keys.len() {
                            own_keys[k] = keys[i];
                            if has_values {
                                own_values[k] = values[i];
                            }
                        }
                    }
                }

                for k in 0..tile.items {
                    let bin = digit_of(own_keys[k], digit, is_float);
                    atomic::fetch_add(&mut cursors[sub_group * RADIX + bin], 1);
                }
                group::barrier();

                // Turn the counts into places in the tile: by digit, and then by sub-group.
                let mut counts = [0; MAX_OWN_DIGITS];
                let mut own_count = 0;
                if has_digits {
                    for k in 0..own_digits {
                        for other in 0..tile.sub_groups {
                            counts[k] += cursors[other * RADIX + first_digit + k];
                        }
                        own_count += counts[k];
                        if looks_back && run > 0 {
                            let state = first_stage.wrapping_add(COUNTED + counts[k]);
                            atomic::store(&mut states[run * RADIX + first_digit + k], state);
                        }
                    }
                }
                let own_start = group::prefix_sum(own_count);
                if has_digits {
                    let mut start = own_start;
                    for k in 0..own_digits {
                        for other in 0..tile.sub_groups {
                            let count = cursors[other * RADIX + first_digit + k];
                            cursors[other * RADIX + first_digit + k] = start;
                            start += count;
                        }
                    }
                }
                group::barrier();

                for k in 0..tile.items {
                    let bin = digit_of(own_keys[k], same_digit, is_float);
                    let place = take_place(&mut cursors[sub_group * RADIX + bin], bin, lane);
                    let place = place.min(tile.len as u32 - 1) as usize;
                    staged_keys[place] = own_keys[k];
                    if has_values {
                        staged_values[place] = own_values[k];
                    }
                }

                // The first tile starts each digit after all keys with lower ones.
                let mut lower_keys = 0;
                if looks_back && run == 0 {
                    let mut own_total = 0;
                    if has_digits {
                        for k in 0..own_digits {
                            own_total += totals[pass_index * RADIX + first_digit + k];
                        }
                    }
                    lower_keys = group::prefix_sum(own_total);
                }
                if has_digits {
                    let mut start = own_start as usize;
                    for k in 0..own_digits {
                        let bin = first_digit + k;
                        if looks_back {
                            let mut place = lower_keys;
                            if run == 0 {
                                lower_keys += totals[pass_index * RADIX + bin];
                            } else {
                                place = look_back(&states, run, bin, first_stage);
                            }
                            let state = first_stage.wrapping_add(PLACED + place + counts[k]);
                            atomic::store(&mut states[run * RADIX + bin], state);
                            places[k] = place as usize;
                        }
                        distances[bin] = places[k].wrapping_sub(start);
                        places[k] += counts[k] as usize;
                        start += counts[k] as usize;
                    }
                }
                group::barrier();

                for k in 0..tile.items {
                    let staged = k * tile.group_size + me;
                    let key = staged_keys[staged];
                    let place = distances[digit_of(key, digit, is_float)].wrapping_add(staged);
                    let place = if is_short { place as u32 as usize } else { place };
                    if place < sorted_keys.len() {
                        sorted_keys[place] = key;
                        if has_values {
                            sorted_values[place] = staged_values[staged];
                        }
                    }
                }
                if !looks_back {
                    for k in 0..RADIX / tile.lanes {
                        cursors[k * tile.group_size + me] = 0;
                    }
                    group::barrier();
                }
            }
        });
        launches.enqueue(self.tile.range(runs.count), scatter)
    }
}

/// Gives each lane of the sub-group the next place from its digit's cursor, in the lanes' order.
#[device]
#[inline(always)]
fn take_place(cursor: &mut u32, digit: usize, lane: usize) -> u32 {
    // The lanes with the same digit agree with this one in every bit.
    let mut peers = sub_group::ballot(true) as u32;
    for bit in 0..8 {
        let is_set = digit as u32 & (1 << bit) != 0;
        let set = sub_group::ballot(is_set) as u32;
        peers &= if is_set { set } else { !set };
    }
    let place = *cursor + (peers & ((1 << lane as u32) - 1)).count_ones();
    sub_group::barrier();
    if peers >> lane as u32 == 1 {
        *cursor = place + 1;
    }
    sub_group::barrier();
    place
}

/// Returns the place after the last key with this digit in the tiles before `tile`, of which there
/// is at least one. It adds up their counts, backwards, as far as one that knows its place.
#[device]
#[inline(always)]
fn look_back(states: &[u32], tile: usize, digit: usize, first_stage: u32) -> u32 {
    let mut sum = 0;
    let mut next = tile as u32;
    let last_tile = (states.len() / RADIX - 1) as u32;
    loop {
        let mut found = [0; WINDOW];
        for (k, state) in found.iter_mut().enumerate() {
            let earlier = next.saturating_sub(k as u32 + 1).min(last_tile) as usize;
            *state = atomic::load(&states[earlier * RADIX + digit]).wrapping_sub(first_stage);
        }
        for state in found {
            if state < COUNTED {
                break;
            }
            sum += state % STAGE;
            if state >= PLACED {
                return sum;
            }
            next -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a software device the last tile is always placed already, so only a GPU looks this far.
    #[test]
    fn a_look_back_adds_the_counts_as_far_as_a_placed_tile() {
        for pass in 0..4 {
            let first_stage = PLACED.wrapping_mul(pass);
            for placed in 0..11 {
                // Earlier tiles still have the last pass's state.
                let mut states = vec![first_stage + 77; 12 * RADIX];
                states[placed * RADIX + 5] = first_stage.wrapping_add(PLACED + 1000);
                for tile in placed + 1..11 {
                    states[tile * RADIX + 5] = first_stage + COUNTED + 3;
                }
                assert_eq!(look_back(&states, 11, 5, first_stage), 1000 + 3 * (10 - placed as u32));
            }
        }
    }
}
