//! Radix sort. Each pass orders the keys by one byte, from the least significant, and keeps the
//! order of the passes before it among equal bytes.

mod counts;
mod high_bytes;
mod runs;
mod tiles;

use super::key::{Key, KeyBits, KeyOrder};
use super::launcher::{Launcher, Launches};
use super::shape::Shape;
use crate::{Buffer, Data, Plain, Result, block};

/// The largest value that moves with its key in every pass.
const MAX_MOVED_BYTES: usize = 16;

/// Sorts the keys in place, from the least to the greatest. Floats are ordered as by
/// [`f32::total_cmp`]. It takes temporary memory of about the keys' size.
///
/// ```
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let mut keys = device.buffer(&[2.5f32, -1.0, 0.0])?;
/// petrary::algorithms::sort(&queue, &mut keys)?;
/// assert_eq!(queue.read(&keys)?, [-1.0, 0.0, 2.5]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn sort<K: Key>(mut queue: impl Launcher, keys: &mut Buffer<K>) -> Result<()> {
    sort_keys::<K::Bits>(&mut queue.launches(), keys.cast()?, KeyOrder::ascending::<K>())
}

/// Like [`sort`], from the greatest key to the least.
pub fn sort_descending<K: Key>(mut queue: impl Launcher, keys: &mut Buffer<K>) -> Result<()> {
    sort_keys::<K::Bits>(&mut queue.launches(), keys.cast()?, KeyOrder::descending::<K>())
}

/// Sorts the keys as [`sort`] does, and moves each value with its key. The sort is stable: values
/// with equal keys keep their order. The two buffers have the same length, and do not overlap.
///
/// ```
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let mut ages = device.buffer(&[40u8, 25, 40, 7])?;
/// let mut rows = device.buffer(&[0u32, 1, 2, 3])?;
/// petrary::algorithms::sort_by_key(&queue, &mut ages, &mut rows)?;
/// assert_eq!(queue.read(&rows)?, [3, 1, 0, 2]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn sort_by_key<K: Key, V: Plain + Data>(
    mut queue: impl Launcher,
    keys: &mut Buffer<K>,
    values: &mut Buffer<V>,
) -> Result<()> {
    let order = KeyOrder::ascending::<K>();
    sort_pairs::<K::Bits, V>(&mut queue.launches(), keys.cast()?, values, order)
}

/// Like [`sort_by_key`], from the greatest key to the least. It is stable too.
pub fn sort_by_key_descending<K: Key, V: Plain + Data>(
    mut queue: impl Launcher,
    keys: &mut Buffer<K>,
    values: &mut Buffer<V>,
) -> Result<()> {
    let order = KeyOrder::descending::<K>();
    sort_pairs::<K::Bits, V>(&mut queue.launches(), keys.cast()?, values, order)
}

/// Keys with their values. Without values, that buffer is empty.
struct Pairs<B, V> {
    keys: Buffer<B>,
    values: Buffer<V>,
}

impl<B, V> Pairs<B, V> {
    fn pair_bytes(&self) -> usize {
        size_of::<B>() + if self.values.is_empty() { 0 } else { size_of::<V>() }
    }

    /// Runs passes that go back and forth between these pairs and the spare ones.
    fn in_passes(
        &mut self,
        spare: &mut Self,
        count: usize,
        order: KeyOrder,
        mut run: impl FnMut(Pass<'_, B, V>) -> Result<()>,
    ) -> Result<()> {
        let mut from = self;
        let mut to = spare;
        for index in 0..count {
            run(Pass { from, to, index, order })?;
            std::mem::swap(&mut from, &mut to);
        }
        Ok(())
    }
}

/// One pass of a sort.
struct Pass<'a, B, V> {
    from: &'a Pairs<B, V>,
    to: &'a mut Pairs<B, V>,
    /// The number of passes before this one.
    index: usize,
    order: KeyOrder,
}

fn sort_keys<B: KeyBits>(
    launches: &mut Launches<'_>,
    keys: Buffer<B>,
    order: KeyOrder,
) -> Result<()> {
    let values = launches.empty::<u32>()?;
    run_passes(launches, Pairs { keys, values }, order)
}

pub(super) fn sort_pairs<B: KeyBits, V: Plain + Data>(
    launches: &mut Launches<'_>,
    keys: Buffer<B>,
    values: &mut Buffer<V>,
    order: KeyOrder,
) -> Result<()> {
    let len = keys.len();
    if values.len() != len {
        let message = format!("there are {len} keys to sort, and {} values", values.len());
        return Err(super::invalid(message));
    }
    if const { size_of::<V>() == 0 } {
        sort_keys(launches, keys, order)
    } else if const { size_of::<V>() <= MAX_MOVED_BYTES } {
        run_passes(launches, Pairs { keys, values: values.slice(..)? }, order)
    } else {
        let mut places = launches.scratch::<usize>(len)?;
        let mut sorted = launches.scratch::<V>(len)?;
        launches.enqueue(len, block!(|i| places[i] = i))?;
        run_passes(launches, Pairs { keys, values: places.slice(..)? }, order)?;
        launches.enqueue(len, block!(|i| sorted[i] = values[places[i]]))?;
        launches.copy(&sorted, values)
    }
}

/// Moves the pairs back and forth between their own buffers and temporary ones.
fn run_passes<B: KeyBits, V: Plain + Data>(
    launches: &mut Launches<'_>,
    mut pairs: Pairs<B, V>,
    order: KeyOrder,
) -> Result<()> {
    let len = pairs.keys.len();
    if len < 2 {
        return Ok(());
    }
    let mut spare =
        Pairs { keys: launches.scratch(len)?, values: launches.scratch(pairs.values.len())? };
    let passes = size_of::<B>();
    match Shape::of(launches.device()) {
        Shape::Processor(processor) => {
            let mut sorter = runs::RunSorter::new(launches, processor, &pairs, order)?;
            if const { size_of::<B>() > high_bytes::HIGH_BYTES } {
                high_bytes::try_short_cut(launches, &mut sorter, &mut pairs, &mut spare, order)?;
            }
            pairs.in_passes(&mut spare, passes, order, |pass| sorter.run(launches, pass))?;
        }
        Shape::Gpu(gpu) => {
            let mut sorter = tiles::TileSorter::new(launches, gpu, &pairs, order)?;
            pairs.in_passes(&mut spare, passes, order, |pass| sorter.run(launches, pass))?;
        }
    }
    if const { size_of::<B>() % 2 == 1 } {
        launches.copy(&spare.keys, &mut pairs.keys)?;
        launches.copy(&spare.values, &mut pairs.values)?;
    }
    Ok(())
}
