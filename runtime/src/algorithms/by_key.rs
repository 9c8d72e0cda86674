//! Reduces each run of equal keys. It is a scan of pairs: the number of runs that have started, and
//! the total since the last start.

use super::fold::Operator;
use super::key::{Key, KeyBits};
use super::launcher::{Launcher, Launches};
use super::scan_kernels::Scan;
use super::tagged::{tagged, untagged, with_words};
use crate::{Block, Buffer, Data, Plain, Queue, Result, block};

/// Returns the key of each run of equal neighbouring keys, and the run's `value(i)` joined by
/// `combine`. After a [sort](super::sort_by_key), that is a group-by.
///
/// Keys are equal if their bits are. The operator follows the rules of [`reduce`](super::reduce),
/// and a value has at most 256 bytes. This function waits for the device, to learn the number of
/// runs; [`reduce_by_key_into`] does not.
///
/// ```
/// # use petrary::{algorithms, block};
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let shops = device.buffer(&[7u32, 7, 2, 9, 9, 9])?;
/// let sales = device.buffer(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let sale = block!(|i| sales[i]);
/// let (shops, totals) =
///     algorithms::reduce_by_key(&queue, &shops, 0.0f32, sale, block!(|a, b| a + b))?;
/// assert_eq!(queue.read(&shops)?, [7, 2, 9]);
/// assert_eq!(queue.read(&totals)?, [3.0, 3.0, 15.0]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn reduce_by_key<K: Key, T: Plain + Data>(
    mut queue: &Queue,
    keys: &Buffer<K>,
    identity: T,
    value: Block<'_, fn(usize) -> T>,
    combine: Block<'_, fn(T, T) -> T>,
) -> Result<(Buffer<K>, Buffer<T>)> {
    let launches = &mut queue.launches();
    let keys = &keys.cast()?;
    let mut run_keys = launches.scratch(keys.len())?;
    let mut totals = launches.scratch(keys.len())?;
    let operator = Operator { identity, combine, is_commutative: false };
    let count = with_words!(
        T,
        keys.len(),
        reduce_runs::<K::Bits, T>(launches, keys, &mut run_keys, &mut totals, value, operator)
    )?;
    let count = launches.read_count(&count)?;
    Ok((launches.truncate(run_keys, count)?.cast()?, launches.truncate(totals, count)?))
}

/// Like [`reduce_by_key`], but writes to the starts of `run_keys` and `totals`, and returns a
/// buffer that holds the number of runs. An output that is too short gets the first runs, and the
/// number still counts them all.
pub fn reduce_by_key_into<K: Key, T: Plain + Data>(
    mut queue: impl Launcher,
    keys: &Buffer<K>,
    run_keys: &mut Buffer<K>,
    totals: &mut Buffer<T>,
    identity: T,
    value: Block<'_, fn(usize) -> T>,
    combine: Block<'_, fn(T, T) -> T>,
) -> Result<Buffer<usize>> {
    let launches = &mut queue.launches();
    let keys = &keys.cast()?;
    let run_keys = &mut run_keys.cast()?;
    let operator = Operator { identity, combine, is_commutative: false };
    with_words!(
        T,
        keys.len(),
        reduce_runs::<K::Bits, T>(launches, keys, run_keys, totals, value, operator)
    )
}

fn reduce_runs<B: KeyBits, T: Plain + Data, W: Plain + Data, const N: usize>(
    launches: &mut Launches<'_>,
    keys: &Buffer<B>,
    run_keys: &mut Buffer<B>,
    totals: &mut Buffer<T>,
    value: Block<'_, fn(usize) -> T>,
    Operator { identity, combine, .. }: Operator<'_, T>,
) -> Result<Buffer<usize>> {
    let len = keys.len();
    if len == 0 {
        return launches.zeros(1);
    }
    let mut all = launches.scratch::<[W; N]>(1)?;
    let operator = Operator {
        identity: tagged::<T, W, N>(identity, 0),
        combine: block!(|a, b| {
            let (a_total, a_starts) = untagged::<T, W, N>(a);
            let (b_total, b_starts) = untagged::<T, W, N>(b);
            let total = if b_starts > 0 { b_total } else { combine(a_total, b_total) };
            tagged::<T, W, N>(total, a_starts + b_starts)
        }),
        is_commutative: false,
    };
    let scan = Scan {
        len,
        value: block!(|i| {
            let is_start = if i > 0 { keys[i] != keys[i - 1] } else { true };
            tagged::<T, W, N>(value(i), is_start as usize)
        }),
        write: block!(|i, before, through| {
            let (ended_total, earlier_runs) = untagged::<T, W, N>(before);
            let (_, runs) = untagged::<T, W, N>(through);
            if runs != earlier_runs {
                if earlier_runs < run_keys.len() {
                    run_keys[earlier_runs] = keys[i];
                }
                // Before the first run, this wraps to beyond the end.
                let ended = earlier_runs.wrapping_sub(1);
                if ended < totals.len() {
                    totals[ended] = ended_total;
                }
            }
        }),
        finish: block!(|total| all[0] = total),
    };
    scan.run(launches, &operator)?;

    let mut count = launches.scratch::<usize>(1)?;
    let end_last_run = block!(|| {
        let (total, runs) = untagged::<T, W, N>(all[0]);
        count[0] = runs;
        let last = runs.wrapping_sub(1);
        if last < totals.len() {
            totals[last] = total;
        }
    });
    launches.enqueue(1, end_last_run)?;
    Ok(count)
}
