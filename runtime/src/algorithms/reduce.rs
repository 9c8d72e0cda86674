//! Reductions, which combine all values into one.

use super::fold::Operator;
use super::launcher::Launcher;
use super::totals::total;
use crate::{Addable, Block, Buffer, Data, Plain, Result};

/// Returns a buffer with one value: the sum of `value(i)` for every `i` below `len`.
///
/// Integers wrap. Floats are added in an order that is fixed for a length on a device. The sum of
/// no values is `T::default()`. The sum has the values' type, so convert narrow ones in the block.
///
/// ```
/// # use petrary::{algorithms, block};
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let x = device.buffer(&[1.0f32, 2.0, 3.0])?;
/// let y = device.buffer(&[4.0f32, 5.0, 6.0])?;
/// let dot = algorithms::sum(&queue, x.len(), block!(|i| x[i] * y[i]))?;
/// assert_eq!(queue.read(&dot)?, [32.0]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn sum<T: Plain + Default + Addable>(
    mut queue: impl Launcher,
    len: usize,
    value: Block<'_, fn(usize) -> T>,
) -> Result<Buffer<T>> {
    total(&mut queue.launches(), len, value, &Operator::addition())
}

/// Returns a buffer with one value: `value(i)` for every `i` below `len`, joined by `combine`.
///
/// `combine` must be associative, and `identity` must leave any value unchanged. `combine` need not
/// be commutative: its first operand always comes from lower indices than its second.
///
/// ```
/// # use petrary::{algorithms, block};
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let x = device.buffer(&[3.0f32, -7.0, 5.0])?;
/// let size = block!(|i| x[i].abs());
/// let norm = algorithms::reduce(&queue, x.len(), 0.0f32, size, block!(|a, b| a.max(b)))?;
/// assert_eq!(queue.read(&norm)?, [7.0]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn reduce<T: Plain + Data>(
    mut queue: impl Launcher,
    len: usize,
    identity: T,
    value: Block<'_, fn(usize) -> T>,
    combine: Block<'_, fn(T, T) -> T>,
) -> Result<Buffer<T>> {
    let operator = Operator { identity, combine, is_commutative: false };
    total(&mut queue.launches(), len, value, &operator)
}
