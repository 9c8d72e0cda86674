//! Sub-groups (CUDA's warps): runs of consecutive work-items of a group, which exchange values
//! without going through memory.
//!
//! The device chooses their size ([`Limits::sub_group_size`](crate::Limits::sub_group_size)), so
//! code must work for any, or call [`require_size()`]. On the host, a sub-group is one work-item.
//!
//! These functions may be called in branches and loops. The work-items that *take part* are those
//! of the sub-group that are in the same branch, and in the same round of every loop. If a shuffle
//! names a lane that does not exist or does not take part, the work-item gets its own value.
//!
//! Integers wrap. Floats are combined in pairs of neighbours, then pairs of those pairs, and so on,
//! so devices with the same size of sub-groups give the same result. `f16` and `bf16` are
//! combined as `f32`, and rounded once.
//!
//! ```
//! use petrary::{Range, block, sub_group};
//!
//! # let device = petrary::Device::open("cpu")?;
//! # let queue = device.queue()?;
//! let mut sums = device.buffer(&[0, 0])?;
//! queue.enqueue(Range::from(16).in_groups_of(16), block!(|i| {
//!     sub_group::require_size(8);
//!     let sum = sub_group::sum(i as u32);
//!     if sub_group::elect() {
//!         sums[i / 8] = sum;
//!     }
//! }))?;
//! assert_eq!(queue.read(&sums)?, [28, 92]);
//! # Ok::<(), petrary::Error>(())
//! ```

#[doc(inline)]
pub use petrary_rust_front::library::sub_group::*;
