//! Parallel algorithms: reductions, scans, filters, sorts, histograms and random numbers.
//!
//! ```
//! use petrary::{algorithms, block};
//!
//! # let device = petrary::Device::open("cpu")?;
//! # let queue = device.queue()?;
//! let x = device.buffer(&[3.0f32, -1.0, 2.0, -4.0])?;
//! let squares = algorithms::sum(&queue, x.len(), block!(|i| x[i] * x[i]))?;
//! let mut large = algorithms::filter(&queue, &x, block!(|i| 8.0 * x[i] * x[i] > squares[0]))?;
//! algorithms::sort(&queue, &mut large)?;
//! assert_eq!(queue.read(&large)?, [-4.0, 2.0, 3.0]);
//! # Ok::<(), petrary::Error>(())
//! ```
//!
//! - Every function takes any length, and its results stay on the device. They are the same from
//!   run to run on one device, for floats too.
//! - A function that takes a [`Launcher`] returns without waiting, and can be recorded in a
//!   [`Sequence`](crate::Sequence). Each replay writes the buffers that it returned again.
//! - A block that gives a value may be called more than once for an index, in any order, and must
//!   give the same each time. It must not read a buffer that the algorithm writes.
//!
//! `docs/algorithms.md` has an overview, and their speed.

// This module uses only what the crate exports, which shows that users can write such a library.

mod by_key;
mod compact;
mod extreme;
mod filter;
mod fold;
mod histogram;
mod key;
mod launcher;
mod look_back;
mod random;
mod reduce;
mod scan;
mod scan_kernels;
mod shape;
mod sort;
mod tagged;
mod top_k;
mod totals;

pub use by_key::{reduce_by_key, reduce_by_key_into};
pub use extreme::{Extreme, max, min};
pub use filter::{
    filter, filter_indices, filter_indices_into, filter_into, partition, partition_into,
};
pub use histogram::histogram;
pub use key::Key;
pub use launcher::Launcher;
pub use random::{Random, Uniform, fill_normal, fill_uniform};
pub use reduce::{reduce, sum};
pub use scan::{exclusive_scan, inclusive_scan, inclusive_sum, prefix_sum};
pub use sort::{sort, sort_by_key, sort_by_key_descending, sort_descending};
pub use top_k::{bottom_k, top_k};

/// Returns the error for a wrong argument. Another library would have an error type of its own.
fn invalid(message: String) -> crate::Error {
    crate::Error::invalid(message)
}
