//! Histograms. Each run or group counts into a table of its own where the bins are few enough.

use super::launcher::{Launcher, Launches};
use super::shape::{Gpu, Runs, Shape};
use crate::{Block, Buffer, Constant, Result, atomic, block, device, group};

/// The fewest bins of a table on a processor.
const BYTE_VALUES: usize = 256;
/// The runs for each core where tables are that small, so that a slow core delays little.
const RUNS_PER_CORE: usize = 8;
/// The most indices for which a work-item of a GPU finds the bins before it counts them.
const ITEMS: usize = 16;
/// The fewest bins of a table in shared memory. Each larger power of two is another kernel.
const MIN_TABLE: usize = 1024;
/// The most bins of such a table.
const MAX_TABLE: usize = 8192;

/// Returns, for each of `bins` bins, the number of indices below `len` for which `bin` gives it. An
/// index for which it gives `bins` or more is not counted.
///
/// ```
/// # use petrary::{algorithms, block};
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let ages = device.buffer(&[7u8, 25, 29, 40, 3, 21])?;
/// let decades = algorithms::histogram(&queue, ages.len(), 4, block!(|i| ages[i] as usize / 10))?;
/// assert_eq!(queue.read(&decades)?, [2, 0, 3, 0]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn histogram(
    mut queue: impl Launcher,
    len: usize,
    bins: usize,
    bin: Block<'_, fn(usize) -> usize>,
) -> Result<Buffer<usize>> {
    count_bins(&mut queue.launches(), len, bins, bin)
}

// Like generic functions, inline ones are compiled only in the programs that use them.
#[inline]
pub(super) fn count_bins(
    launches: &mut Launches<'_>,
    len: usize,
    bins: usize,
    bin: Block<'_, fn(usize) -> usize>,
) -> Result<Buffer<usize>> {
    let shape = Shape::of(launches.device());
    if let Shape::Processor(processor) = shape {
        let runs_per_core = if bins <= BYTE_VALUES { RUNS_PER_CORE } else { 1 };
        // The tables together are no longer than the input, or than the result.
        let tables = (processor.cores * runs_per_core).min(len / bins.max(1));
        // A run's own counts have 32 bits.
        let tables = tables.max(1 + (len >> 31));
        return in_tables(launches, Runs::long(len, tables), bins, bin);
    }
    let counts = launches.zeros::<usize>(bins)?;
    // Not every device has atomics of 64 bits.
    let mut halves = counts.cast::<[u32; 2]>()?;
    let is_long = Constant::new(len > u32::MAX as usize);
    let table_len = bins.clamp(MIN_TABLE, 2 * MAX_TABLE).next_power_of_two();
    match shape {
        Shape::Gpu(gpu) if table_len <= MAX_TABLE.min(gpu.local_bytes / 4) => {
            in_shared_memory(launches, gpu, len, table_len, bin, &mut halves)?;
        }
        _ => {
            let kernel = block!(|i| {
                let bin = bin(i);
                if bin < halves.len() {
                    add_to(&mut halves[bin], 1, is_long);
                }
            });
            launches.enqueue(len, kernel)?;
        }
    }
    Ok(counts)
}

/// Counts each run into a table of its own, and adds up the tables.
#[inline]
fn in_tables(
    launches: &mut Launches<'_>,
    runs: Runs,
    bins: usize,
    bin: Block<'_, fn(usize) -> usize>,
) -> Result<Buffer<usize>> {
    let table_len = bins.max(BYTE_VALUES);
    // A gap keeps the cores off each other's cache lines.
    let stride = table_len.saturating_add(16);
    let fits_byte = Constant::new(bins <= BYTE_VALUES);
    let mut tables = launches.scratch::<u32>(runs.count.saturating_mul(stride))?;
    let count = block!(|| {
        let run = Runs::own();
        let table = &mut tables[run * stride..][..table_len];
        table.fill(0);
        runs.for_each(run, |i| {
            let bin = bin(i);
            if fits_byte {
                // The compiler drops this test where the bin was a byte.
                let byte = bin as u8 as usize;
                if byte == bin {
                    table[byte] += 1;
                }
            } else if bin < table_len {
                table[bin] += 1;
            }
        });
    });
    launches.enqueue(runs.count, count)?;
    let mut counts = launches.scratch::<usize>(bins)?;
    let merge = block!(|k| {
        let mut count = 0;
        for run in 0..runs.count {
            count += tables[run * stride + k] as usize;
        }
        counts[k] = count;
    });
    launches.enqueue(bins, merge)?;
    Ok(counts)
}

#[inline]
fn in_shared_memory(
    launches: &mut Launches<'_>,
    gpu: Gpu,
    len: usize,
    table_len: usize,
    bin: Block<'_, fn(usize) -> usize>,
    counts: &mut Buffer<[u32; 2]>,
) -> Result<()> {
    let tile = gpu.tile(gpu.items_for::<u32>().min(ITEMS));
    // A group's own counts have 32 bits.
    let most_runs = gpu.resident_groups.max(len >> 30);
    let runs = Runs::of(len, tile.len, most_runs);
    let rounds = runs.run_len / tile.len;
    let whole_chunks = len / (tile.lanes * tile.items);
    let shape = Constant::new(tile);
    let table_len = Constant::new(table_len);
    let is_long = Constant::new(len > u32::MAX as usize);
    let kernel = block!(|| {
        let tile = shape;
        group::require_size(tile.group_size);
        let lane = tile.local_id() % tile.lanes;
        let sub_group = tile.local_id() / tile.lanes;
        // The entries beyond the bins are counted too, and ignored.
        let mut table = group::shared_slice::<u32>(table_len);
        for round in 0..rounds {
            let chunk = (group::id()[0] * rounds + round) * tile.sub_groups + sub_group;
            if chunk < whole_chunks {
                let mut own = [0; ITEMS];
                for k in 0..tile.items {
                    own[k] = bin(tile.neighbour(chunk, lane, k));
                }
                for k in 0..tile.items {
                    if own[k] < table_len {
                        atomic::fetch_add(&mut table[own[k]], 1);
                    }
                }
            } else {
                for i in (tile.striped(chunk, lane, 0)..len).step_by(tile.lanes).take(tile.items) {
                    let bin = bin(i);
                    if bin < table_len {
                        atomic::fetch_add(&mut table[bin], 1);
                    }
                }
            }
        }
        group::barrier();
        for k in (tile.local_id()..counts.len()).step_by(tile.group_size) {
            let count = table[k % table_len];
            if count > 0 {
                add_to(&mut counts[k], count, is_long);
            }
        }
    });
    launches.enqueue(tile.range(runs.count), kernel)
}

/// Adds to a count of 64 bits. Whoever makes the low half wrap carries into the high half.
#[device]
#[inline(always)]
fn add_to(halves: &mut [u32; 2], count: u32, may_carry: bool) {
    let before = atomic::fetch_add(&mut halves[0], count);
    if may_carry && before > u32::MAX - count {
        atomic::fetch_add(&mut halves[1], 1);
    }
}
