//! Scans, which replace each value with the total of those up to it.

use super::fold::Operator;
use super::launcher::Launcher;
use super::scan_kernels::scan_in_place;
use crate::{Addable, Block, Buffer, Data, Plain, Result};

/// Replaces each value with the sum of the values before it (an exclusive scan).
///
/// The first becomes `T::default()`. Integers wrap. Floats are added in an order that is fixed for
/// a length on a device.
///
/// ```
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let mut counts = device.buffer(&[3u32, 1, 4, 1])?;
/// petrary::algorithms::prefix_sum(&queue, &mut counts)?;
/// assert_eq!(queue.read(&counts)?, [0, 3, 4, 8]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn prefix_sum<T: Plain + Default + Addable>(
    mut queue: impl Launcher,
    values: &mut Buffer<T>,
) -> Result<()> {
    scan_in_place(&mut queue.launches(), values, &Operator::addition(), false)
}

/// Like [`prefix_sum`], but each sum includes the value that it replaces.
pub fn inclusive_sum<T: Plain + Default + Addable>(
    mut queue: impl Launcher,
    values: &mut Buffer<T>,
) -> Result<()> {
    scan_in_place(&mut queue.launches(), values, &Operator::addition(), true)
}

/// Replaces each value with the values before it, joined by `combine`. The first becomes
/// `identity`. The operator follows the rules of [`reduce`](super::reduce).
pub fn exclusive_scan<T: Plain + Data>(
    mut queue: impl Launcher,
    values: &mut Buffer<T>,
    identity: T,
    combine: Block<'_, fn(T, T) -> T>,
) -> Result<()> {
    let operator = Operator { identity, combine, is_commutative: false };
    scan_in_place(&mut queue.launches(), values, &operator, false)
}

/// Like [`exclusive_scan`], but each result includes the value that it replaces.
///
/// ```
/// # use petrary::{algorithms, block};
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let mut records = device.buffer(&[3u32, 1, 4, 1])?;
/// algorithms::inclusive_scan(&queue, &mut records, 0, block!(|a, b| a.max(b)))?;
/// assert_eq!(queue.read(&records)?, [3, 3, 4, 4]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn inclusive_scan<T: Plain + Data>(
    mut queue: impl Launcher,
    values: &mut Buffer<T>,
    identity: T,
    combine: Block<'_, fn(T, T) -> T>,
) -> Result<()> {
    let operator = Operator { identity, combine, is_commutative: false };
    scan_in_place(&mut queue.launches(), values, &operator, true)
}
