//! The minimum and the maximum, with their places.

use super::fold::Operator;
use super::key::Key;
use super::launcher::{Launcher, Launches};
use super::tagged::{tagged, untagged, with_words};
use super::totals::total;
use crate::{Block, Buffer, Constant, Data, Plain, Result, block, reinterpret};

/// The result of [`min`] or [`max`]. Each buffer holds one value, or none if there were no values.
#[derive(Debug)]
pub struct Extreme<T> {
    /// The least or the greatest value.
    pub value: Buffer<T>,
    /// The first index that has this value.
    pub index: Buffer<usize>,
}

/// Returns the least `value(i)` for `i` below `len`, and its first index. A NaN is chosen only if
/// all values are NaN, as by [`f32::min`].
///
/// ```
/// # use petrary::{algorithms, block};
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let x = device.buffer(&[4.0f32, 1.5, 9.0, 2.5])?;
/// let nearest = algorithms::min(&queue, x.len(), block!(|i| (x[i] - 2.0).abs()))?;
/// assert_eq!(queue.read(&nearest.value)?, [0.5]);
/// assert_eq!(queue.read(&nearest.index)?, [1]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn min<T: Key>(
    mut queue: impl Launcher,
    len: usize,
    value: Block<'_, fn(usize) -> T>,
) -> Result<Extreme<T>> {
    with_words!(T, len, find::<T>(&mut queue.launches(), len, value, false))
}

/// Like [`min`], for the greatest value. Among equal values it too gives the first index.
pub fn max<T: Key>(
    mut queue: impl Launcher,
    len: usize,
    value: Block<'_, fn(usize) -> T>,
) -> Result<Extreme<T>> {
    with_words!(T, len, find::<T>(&mut queue.launches(), len, value, true))
}

fn find<T: Key, W: Plain + Data, const N: usize>(
    launches: &mut Launches<'_>,
    len: usize,
    value: Block<'_, fn(usize) -> T>,
    finds_greatest: bool,
) -> Result<Extreme<T>> {
    if len == 0 {
        return Ok(Extreme { value: launches.empty()?, index: launches.empty()? });
    }
    // Its index is beyond all real ones, so it loses every tie.
    let nothing =
        tagged::<T, W, N>(if finds_greatest { T::LEAST } else { T::GREATEST }, usize::MAX);
    let finds_greatest = Constant::new(finds_greatest);
    let combine = block!(|a: [W; N], b: [W; N]| -> [W; N] {
        let (a_value, a_index) = untagged::<T, W, N>(a);
        let (b_value, b_index) = untagged::<T, W, N>(b);
        let is_better = if finds_greatest { b_value > a_value } else { b_value < a_value };
        if is_better | (b_value == a_value) & (b_index < a_index) { b } else { a }
    });
    let operator = Operator { identity: nothing, combine, is_commutative: true };
    let candidate = block!(|i| {
        let found = value(i);
        #[allow(clippy::eq_op, reason = "a NaN differs from itself")]
        let is_number = found == found;
        if is_number { tagged::<T, W, N>(found, i) } else { nothing }
    });
    let best = total(launches, len, candidate, &operator)?;

    let mut extreme = launches.scratch(1)?;
    let mut index = launches.scratch(1)?;
    let unpack = block!(|| {
        let place = reinterpret::<W, usize>(best[0][N - 1]);
        extreme[0] = if place < len { reinterpret(best[0]) } else { value(0) };
        index[0] = if place < len { place } else { 0 };
    });
    launches.enqueue(1, unpack)?;
    Ok(Extreme { value: extreme, index })
}
