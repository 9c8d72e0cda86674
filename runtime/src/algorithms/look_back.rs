//! Gives each tile the total of all tiles before it within one launch, by waiting for their groups
//! (after Merrill and Garland's "decoupled look-back").
//!
//! Tiles form batches of 32. One sub-group combines the totals of the earlier tiles in its batch.
//! Another finds the latest batch that knows its prefix, and adds the totals of the later ones from
//! left to right. So values are always combined in the same way, and floats give the same bits
//! whichever group gets ahead.
//!
//! Each 32 bits of a published value share a 64-bit word with its stage, so no fence is needed.

use super::fold::reduce_lanes;
use super::launcher::Launches;
use crate::{Buffer, Data, Plain, Result, atomic, device, group, reinterpret, sub_group};

/// The tiles of a batch, which is also the size of a sub-group.
const BATCH: usize = 32;
/// The most 32-bit words of a value.
const MAX_WORDS: usize = 4;
/// The size of the largest value that can be published.
pub(super) const MAX_BYTES: usize = 4 * MAX_WORDS;

const EMPTY: u32 = 0;
/// The stage in which a slot holds the total of its own tile or batch.
const TOTAL: u32 = 1;
/// The stage in which a batch's slot holds the total of that batch and all before it.
const PREFIX: u32 = 2;

/// Returns the cleared states for so many tiles: a slot for each batch and each of its tiles, and
/// the counter of tickets.
pub(super) fn new_states<T>(launches: &mut Launches<'_>, tiles: usize) -> Result<Buffer<u64>> {
    launches.zeros(tiles.div_ceil(BATCH) * (BATCH + 1) * words_of::<T>() + 1)
}

/// Returns the words of one slot.
pub(super) fn words_of<T>() -> usize {
    size_of::<T>().div_ceil(4).clamp(1, MAX_WORDS)
}

/// Returns the group's tile. Groups may start in any order, and must wait only for those that have
/// started, so tiles are handed out in the order of arrival.
#[device]
#[inline(always)]
pub(super) fn take_tile(states: &mut [u64], tiles: usize) -> usize {
    let mut ticket = 0;
    if group::local_id()[0] == 0 {
        ticket = atomic::fetch_add(&mut states[states.len() - 1], 1) as usize;
    }
    group::broadcast(ticket, 0).min(tiles - 1)
}

/// Publishes a tile's total, and returns that of all earlier tiles. The whole group calls it, and
/// has at least two sub-groups. `exchange` is shared memory.
#[device]
#[inline(always)]
pub(super) fn total_before<T: Plain + Data>(
    states: &mut [u64],
    exchange: &mut [T; 2],
    words: usize,
    tile: usize,
    total: T,
    identity: T,
    combine: impl Fn(T, T) -> T + Copy,
) -> T {
    let me = group::local_id()[0];
    let lane = me % BATCH;
    let batch = tile / BATCH;
    let rank = tile % BATCH;
    // The batches' slots come first, so that a window of them is contiguous.
    let batches = states.len() / ((BATCH + 1) * words);
    if me < BATCH {
        if lane == 0 {
            publish(states, words, batches + tile, TOTAL, total);
        }
        let mut found = (if lane < rank { EMPTY } else { TOTAL }, identity);
        while sub_group::any(found.0 == EMPTY) {
            if found.0 == EMPTY {
                found = load(states, words, batches + batch * BATCH + lane);
            }
        }
        let in_batch = reduce_lanes(found.1, lane, BATCH, combine);
        if lane == 0 {
            exchange[1] = in_batch;
            if rank == BATCH - 1 {
                publish(states, words, batch, TOTAL, combine(in_batch, total));
            }
        }
    } else if me < 2 * BATCH {
        let before_batch = total_of_batches(states, words, batch, lane, identity, combine);
        if lane == 0 {
            exchange[0] = before_batch;
        }
    }
    group::barrier();
    let [before_batch, in_batch] = *exchange;
    if me == 0 && rank == BATCH - 1 {
        publish(states, words, batch, PREFIX, combine(before_batch, combine(in_batch, total)));
    }
    combine(before_batch, in_batch)
}

/// Returns the total of all batches before this one. Each lane watches one of the last 32.
#[device]
#[inline(always)]
fn total_of_batches<T: Plain + Data>(
    states: &[u64],
    words: usize,
    batch: usize,
    lane: usize,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let mut found = (if batch + lane < BATCH { PREFIX } else { EMPTY }, identity);
    let mut is_stale = found.0 == EMPTY;
    let latest_prefix = loop {
        if is_stale {
            found = load(states, words, (batch + lane).saturating_sub(BATCH));
        }
        let prefixes = sub_group::ballot(found.0 == PREFIX) as u32;
        let empty = sub_group::ballot(found.0 == EMPTY) as u32;
        // The masks share no bit, so the greater has the later lane.
        if prefixes > empty {
            break 31 - prefixes.leading_zeros() as usize;
        }
        // All groups poll the same few words, so each loads only those that it waits for.
        is_stale = prefixes == 0 || found.0 == EMPTY;
    };
    let mut total = sub_group::shuffle(found.1, latest_prefix);
    for later in latest_prefix + 1..BATCH {
        total = combine(total, sub_group::shuffle(found.1, later));
    }
    total
}

#[device]
#[inline(always)]
fn publish<T: Plain + Data>(states: &mut [u64], words: usize, slot: usize, stage: u32, value: T) {
    let parts: [u32; MAX_WORDS] = reinterpret(value);
    for k in 0..words {
        atomic::store(&mut states[slot * words + k], (stage as u64) << 32 | parts[k] as u64);
    }
}

/// Returns a slot's stage and value. A slot whose words are in different stages counts as empty.
#[device]
#[inline(always)]
fn load<T: Plain + Data>(states: &[u64], words: usize, slot: usize) -> (u32, T) {
    let mut parts = [0; MAX_WORDS];
    let mut stage = EMPTY;
    for k in 0..words {
        let word = atomic::load(&states[slot * words + k]);
        let own_stage = (word >> 32) as u32;
        parts[k] = word as u32;
        stage = if k == 0 || own_stage == stage { own_stage } else { EMPTY };
    }
    (stage, reinterpret(parts))
}

/// A software device runs groups one after another, so that every tile finds a prefix at once. This
/// test sets up the states that a GPU has when its groups run together.
#[cfg(all(test, feature = "cpu"))]
mod tests {
    use super::*;
    use crate::{Constant, Device, block};

    const BATCHES: usize = 40;

    fn word(stage: u32, value: f32) -> u64 {
        u64::from(stage) << 32 | u64::from(value.to_bits())
    }

    #[test]
    fn the_result_is_the_same_whichever_batch_knows_its_prefix() -> Result<()> {
        let device = Device::open("cpu")?;
        let queue = device.queue()?;
        let batch_total = |batch: usize| 1.0 / (batch + 3) as f32;
        let prefix = |batch: usize| (0..=batch).map(batch_total).sum::<f32>();
        for (batch, known) in [(39, 38), (39, 30), (39, 7), (5, 0), (5, 2)] {
            let tile = batch * BATCH + BATCH - 1;
            let mut states = vec![0; BATCHES * (BATCH + 1) + 1];
            // The batches before the one that knows its prefix need not even have a total.
            states[known] = word(PREFIX, prefix(known));
            for (later, state) in states.iter_mut().enumerate().take(batch).skip(known + 1) {
                *state = word(TOTAL, batch_total(later));
            }
            states[BATCHES + batch * BATCH..BATCHES + tile].fill(word(TOTAL, 0.25));

            let mut states = device.buffer(&states)?;
            let mut found = device.zeros::<f32>(2 * BATCH)?;
            let words = Constant::new(1);
            let kernel = block!(|i| {
                group::require_size(64);
                sub_group::require_size(32);
                let mut exchange = group::shared::<[f32; 2]>();
                let add = |a: f32, b: f32| a + b;
                found[i] = total_before(&mut states, &mut exchange, words, tile, 0.25, 0.0, add);
            });
            queue.enqueue(2 * BATCH, kernel)?;

            assert_eq!(queue.read(&found)?, [prefix(batch - 1) + 7.75; 2 * BATCH]);
            let states = queue.read(&states)?;
            assert_eq!(states[BATCHES + tile], word(TOTAL, 0.25));
            assert_eq!(states[batch], word(PREFIX, prefix(batch - 1) + 8.0));
        }
        Ok(())
    }
}
