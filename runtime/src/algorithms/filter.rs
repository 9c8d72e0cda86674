//! Filters and partitions, which choose values by a condition and keep their order.

use super::compact::Compaction;
use super::launcher::Launcher;
use crate::{Block, Buffer, Data, Plain, Queue, Result, block};

/// Returns the values for whose index `keeps` is true, in their order. It waits for the device, to
/// learn their number; [`filter_into`] does not.
///
/// ```
/// # use petrary::{algorithms, block};
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let x = device.buffer(&[0.5f32, 3.0, -1.0, 2.0])?;
/// let limit = 1.0;
/// let kept = algorithms::filter(&queue, &x, block!(|i| x[i] > limit))?;
/// assert_eq!(queue.read(&kept)?, [3.0, 2.0]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn filter<T: Plain + Data>(
    queue: &Queue,
    values: &Buffer<T>,
    keeps: Block<'_, fn(usize) -> bool>,
) -> Result<Buffer<T>> {
    let len = values.len();
    collect(queue, Compaction { len, keeps, value: block!(|i| values[i]), keeps_rest: false })
}

/// Like [`filter`], but returns the indices below `len` for which `keeps` is true. They can then
/// choose from any number of columns.
#[inline]
pub fn filter_indices(
    queue: &Queue,
    len: usize,
    keeps: Block<'_, fn(usize) -> bool>,
) -> Result<Buffer<usize>> {
    collect(queue, Compaction { len, keeps, value: block!(|i| i), keeps_rest: false })
}

/// Like [`filter`], but writes the values to the start of `kept`, and returns a buffer that holds
/// their number. The rest of `kept` stays as it is. If `kept` is too short, it gets the first
/// values, and the number still counts them all.
pub fn filter_into<T: Plain + Data>(
    mut queue: impl Launcher,
    values: &Buffer<T>,
    kept: &mut Buffer<T>,
    keeps: Block<'_, fn(usize) -> bool>,
) -> Result<Buffer<usize>> {
    let len = values.len();
    let compaction = Compaction { len, keeps, value: block!(|i| values[i]), keeps_rest: false };
    compaction.run(&mut queue.launches(), kept)
}

/// Like [`filter_into`], for the indices that [`filter_indices`] returns.
pub fn filter_indices_into(
    mut queue: impl Launcher,
    len: usize,
    kept: &mut Buffer<usize>,
    keeps: Block<'_, fn(usize) -> bool>,
) -> Result<Buffer<usize>> {
    let compaction = Compaction { len, keeps, value: block!(|i| i), keeps_rest: false };
    compaction.run(&mut queue.launches(), kept)
}

/// Returns the values for whose index `keeps` is true, and then the others, each in their order. It
/// waits for the device, to learn their numbers; [`partition_into`] does not.
///
/// ```
/// # use petrary::{algorithms, block};
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let x = device.buffer(&[1, 2, 3, 4, 5])?;
/// let (even, odd) = algorithms::partition(&queue, &x, block!(|i| x[i] % 2 == 0))?;
/// assert_eq!(queue.read(&even)?, [2, 4]);
/// assert_eq!(queue.read(&odd)?, [1, 3, 5]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn partition<T: Plain + Data>(
    mut queue: &Queue,
    values: &Buffer<T>,
    keeps: Block<'_, fn(usize) -> bool>,
) -> Result<(Buffer<T>, Buffer<T>)> {
    let launches = &mut queue.launches();
    let len = values.len();
    let mut parts = launches.scratch(len)?;
    let compaction = Compaction { len, keeps, value: block!(|i| values[i]), keeps_rest: true };
    let count = compaction.run(launches, &mut parts)?;
    let count = launches.read_count(&count)?;
    Ok((parts.slice(..count)?, parts.slice(count..)?))
}

/// Like [`partition`], but writes both parts to `parts`, which has the length of `values`. Returns
/// a buffer that holds the length of the first part.
pub fn partition_into<T: Plain + Data>(
    mut queue: impl Launcher,
    values: &Buffer<T>,
    parts: &mut Buffer<T>,
    keeps: Block<'_, fn(usize) -> bool>,
) -> Result<Buffer<usize>> {
    let len = values.len();
    if parts.len() != len {
        let room = parts.len();
        return Err(super::invalid(format!("a partition of {len} values has room for {room}")));
    }
    let compaction = Compaction { len, keeps, value: block!(|i| values[i]), keeps_rest: true };
    compaction.run(&mut queue.launches(), parts)
}

fn collect<T: Plain + Data>(
    mut queue: &Queue,
    compaction: Compaction<'_, '_, T>,
) -> Result<Buffer<T>> {
    let launches = &mut queue.launches();
    let mut kept = launches.scratch(compaction.len)?;
    let count = compaction.run(launches, &mut kept)?;
    launches.truncate(kept, launches.read_count(&count)?)
}
