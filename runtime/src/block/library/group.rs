//! Work-groups (CUDA's thread blocks). The work-items of a group share memory, and can wait for
//! each other at a barrier.
//!
//! [`Range::in_groups_of`](crate::Range::in_groups_of) sets the size of groups. Where it does not
//! divide the range, the last group is smaller. On the host, these functions act as for a launch of
//! one work-item.
//!
//! ```
//! use petrary::{Range, block, group};
//!
//! # let device = petrary::Device::open("cpu")?;
//! # let queue = device.queue()?;
//! let mut x = device.buffer(&[1, 2, 3, 4, 5, 6])?;
//! queue.enqueue(Range::from(6).in_groups_of(4), block!(|i| {
//!     let mut tile = group::shared::<[i32; 4]>();
//!     let ([me, ..], [size, ..]) = (group::local_id(), group::size());
//!     tile[me] = x[i];
//!     group::barrier();
//!     x[i] = tile[size - 1 - me];
//! }))?;
//! assert_eq!(queue.read(&x)?, [4, 3, 2, 1, 6, 5]);
//! # Ok::<(), petrary::Error>(())
//! ```
//!
//! # Calls that the whole group makes
//!
//! [`shared`], [`barrier`] and the functions that combine values are collective: they wait for the
//! group, so all its work-items must make the same call. If that is not certain, the block's first
//! launch fails with [`Error::Build`](crate::Error::Build). Conditions and loops around such a
//! call, and any `return`, `break` or `continue` that could skip it, may depend on:
//!
//! - constants, captured values and lengths; [`id`], [`count`], [`size`] and [`global_size`];
//! - the results of [`any`], [`all`], [`broadcast`], [`sum`], [`min`] and [`max`].
//!
//! They may not depend on the contents of a buffer, which could change between two work-items'
//! reads. Broadcast one work-item's value instead: `for _ in 0..group::broadcast(counts[row], 0)`.

use std::ops::{Deref, DerefMut};

use petrary_rust_front::expansion::DeviceFunction;
#[doc(inline)]
pub use petrary_rust_front::library::group::*;
use petrary_rust_front::library::shared::{allocate_shared, allocate_shared_slice};
use petrary_rust_front::{Data, DeviceType, TypeLayout, TypeToken};

use crate::plain::Plain;

/// Allocates shared memory (CUDA's `__shared__`, OpenCL's `local`): one `T` for the whole group,
/// which starts as zeros. It cannot be called within a loop.
pub fn shared<T: Plain + Data>() -> Shared<T> {
    Shared(Box::new(T::device_read(&mut || 0)))
}

// The front end cannot name `Plain`, so this function is declared here, as `#[device]` would.
#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum shared {}

impl shared {
    #[doc(hidden)]
    pub fn on_device<T: Plain + Data>(_: &()) -> DeviceFunction<(), Shared<T>> {
        DeviceFunction::new(&[], |cx, _| allocate_shared(cx, &T::device_layout()))
            .with_host_function(&shared::<T>)
    }
}

/// Like [`shared`], for `len` values. `len` is a literal, a `const` or a captured
/// [`Constant`](crate::Constant), so the host can fit it to the device.
pub fn shared_slice<T: Plain + Data>(len: usize) -> Shared<[T]> {
    Shared(vec![T::device_read(&mut || 0); len].into())
}

#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum shared_slice {}

impl shared_slice {
    #[doc(hidden)]
    pub fn on_device<T: Plain + Data>(
        _: &(),
    ) -> DeviceFunction<(TypeToken<usize>, ()), Shared<[T]>> {
        DeviceFunction::new(&["len"], |cx, len| allocate_shared_slice(cx, T::device_layout(), len))
            .with_host_function(&shared_slice::<T>)
    }
}

/// The shared memory that [`shared`] returns. It dereferences to the `T`, as a `Box` does.
#[derive(Debug)]
pub struct Shared<T: ?Sized>(Box<T>);

impl<T: ?Sized> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: DeviceType + ?Sized> DeviceType for Shared<T> {
    fn device_layout() -> TypeLayout {
        TypeLayout::reference::<Self>(T::device_layout, true)
    }
}
