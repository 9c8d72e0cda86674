//! A pass of the radix sort on a processor. A core sorts a run of keys by their digit within its
//! cache, and then copies each digit's keys to their place. Writing each key straight to memory
//! would wait for a cache miss at every line.
//!
//! Bytes in which all keys agree need no pass. The device finds them, so the host still launches a
//! pass for every byte, and the last ones may do nothing.

use super::{Pairs, Pass};
use crate::algorithms::fold::Operator;
use crate::algorithms::key::{Digit, KeyBits, KeyOrder, RADIX, digit_of};
use crate::algorithms::launcher::Launches;
use crate::algorithms::scan_kernels::scan_in_place;
use crate::algorithms::shape::{Processor, Runs};
use crate::algorithms::totals::total;
use crate::{Buffer, Constant, Data, Plain, Result, block, group, reinterpret};

/// The most bytes of a run's keys and values. Twice that fits a second-level cache.
const RUN_BYTES: usize = 256 << 10;

pub(super) struct RunSorter {
    runs: Runs,
    /// The keys that a core has room for, which is a power of two.
    room: usize,
    /// For each digit and then each run, the place of its first key. One more place is the end.
    places: Buffer<usize>,
    /// One mask, with a bit for each byte that gets a pass.
    pub sorted_bytes: Buffer<u32>,
}

impl RunSorter {
    pub fn new<B: KeyBits, V>(
        launches: &mut Launches<'_>,
        processor: Processor,
        pairs: &Pairs<B, V>,
        order: KeyOrder,
    ) -> Result<Self> {
        let len = pairs.keys.len();
        let bytes = RUN_BYTES.min(processor.local_bytes / 2);
        let room = 1 << (bytes / pairs.pair_bytes()).ilog2();
        let run_len = Runs::long(len, processor.cores).run_len.min(room);
        let runs = Runs::of(len, run_len, usize::MAX);
        let places = launches.scratch(RADIX * runs.count + 1)?;
        let sorted_bytes = choose_bytes(launches, &pairs.keys, order)?;
        Ok(Self { runs, room, places, sorted_bytes })
    }

    pub fn run<B: KeyBits, V: Plain + Data>(
        &mut self,
        launches: &mut Launches<'_>,
        pass: Pass<'_, B, V>,
    ) -> Result<()> {
        let runs = self.runs;
        let places = &mut self.places;
        let sorted_bytes = &self.sorted_bytes;
        let pass_index = pass.index;
        let digits = pass.order.digits::<B>();
        let own_digit = block!(|| -> Option<Digit> {
            let mut bytes = sorted_bytes[0];
            for _ in 0..pass_index {
                bytes &= bytes.wrapping_sub(1);
            }
            // The broadcast shows that the whole group takes the same way.
            digits.get(group::broadcast(bytes, 0).trailing_zeros() as usize).copied()
        });
        let Pairs { keys, values } = pass.from;
        let Pairs { keys: sorted_keys, values: sorted_values } = pass.to;
        let is_float = Constant::new(pass.order.is_float());
        let has_values = Constant::new(!values.is_empty());
        let room = Constant::new(self.room);
        let value_room = Constant::new(if values.is_empty() { 1 } else { self.room });

        let count = block!(|| {
            let run = Runs::own();
            let Some(digit) = own_digit() else { return };
            let mut counts = [0u32; RADIX];
            for i in runs.start(run)..runs.end(run) {
                counts[digit_of(keys[i], digit, is_float)] += 1;
            }
            for bin in 0..RADIX {
                places[bin * runs.count + run] = counts[bin] as usize;
            }
        });
        launches.enqueue(runs.count, count)?;
        scan_in_place(launches, places, &Operator::addition(), false)?;

        let scatter = block!(|| {
            let run = Runs::own();
            let Some(digit) = own_digit() else { return };
            let mut staged_keys = group::shared_slice::<B>(room);
            let mut staged_values = group::shared_slice::<V>(value_room);
            let mut cursors = [0u32; RADIX];
            let mut staged = 0;
            for bin in 0..RADIX {
                cursors[bin] = staged as u32;
                staged += places[bin * runs.count + run + 1] - places[bin * runs.count + run];
            }
            for i in runs.start(run)..runs.end(run) {
                let key = keys[i];
                let cursor = &mut cursors[digit_of(key, digit, is_float)];
                // The remainder changes nothing, and spares a bounds check.
                let staged = *cursor as usize % room;
                *cursor += 1;
                staged_keys[staged] = key;
                if has_values {
                    staged_values[staged] = values[i];
                }
            }
            let mut start = 0;
            for bin in 0..RADIX {
                let end = cursors[bin] as usize;
                let place = places[bin * runs.count + run];
                sorted_keys[place..place + (end - start)].copy_from_slice(&staged_keys[start..end]);
                if has_values {
                    let to = &mut sorted_values[place..place + (end - start)];
                    to.copy_from_slice(&staged_values[start..end]);
                }
                start = end;
            }
        });
        launches.enqueue(runs.count, scatter)
    }
}

/// Returns a mask of the bytes in which some keys differ. It may have one more, so that the passes
/// end in the same buffer as if all ran.
fn choose_bytes<B: KeyBits>(
    launches: &mut Launches<'_>,
    keys: &Buffer<B>,
    order: KeyOrder,
) -> Result<Buffer<u32>> {
    let rank = order.rank(keys);
    let union = Operator {
        identity: reinterpret(0u8),
        combine: block!(|a, b| a | b),
        is_commutative: true,
    };
    let differences: Buffer<B> =
        total(launches, keys.len(), block!(|i| rank(i) ^ rank(0)), &union)?;
    let mut sorted_bytes = launches.scratch(1)?;
    let size = size_of::<B>() as u32;
    let choose = block!(|| {
        let mut bytes = 0u32;
        for byte in 0..size {
            bytes |= ((differences[0].word_at(8 * byte) as u8 != 0) as u32) << byte;
        }
        if bytes.count_ones() % 2 != size % 2 {
            // This sets the lowest bit that is clear.
            bytes |= bytes + 1;
        }
        sorted_bytes[0] = bytes;
    });
    launches.enqueue(1, choose)?;
    Ok(sorted_bytes)
}
