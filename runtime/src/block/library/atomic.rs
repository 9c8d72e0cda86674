//! Atomic operations on a number in a buffer or in [shared](crate::group::shared) memory.
//!
//! Each acts like the method of the same name in [`std::sync::atomic`] with `Ordering::Relaxed`,
//! and returns the previous value. Integers wrap. Floats of every width have the arithmetic
//! operations too, as one instruction where the device has it. On any device, adding `f32`s may
//! flush subnormal numbers to zero.
//!
//! ```
//! use petrary::{atomic, block};
//!
//! # let device = petrary::Device::open("cpu")?;
//! # let queue = device.queue()?;
//! let mut counts = device.zeros::<u32>(2)?;
//! queue.enqueue(101, block!(|i| _ = atomic::fetch_add(&mut counts[i % 2], 1)))?;
//! assert_eq!(queue.read(&counts)?, [51, 50]);
//! # Ok::<(), petrary::Error>(())
//! ```

#[doc(inline)]
pub use petrary_rust_front::library::atomic::*;
