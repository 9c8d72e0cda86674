//! `cust`'s buffers and streams, which must be of the device's primary context, as
//! `cust::quick_init` makes them.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use cust::memory::{DeviceBuffer, DeviceCopy};
use cust::stream::Stream;
use petrary_rust_front::Data;
use petrary_rust_front::expansion::never;

use crate::block::capture::{AllElements, CaptureForeign, CaptureMut, Captured, Slice, SliceMut};
use crate::error::{Error, Result};
use crate::launch::{Argument, Pass};
use crate::plain::Plain;
use crate::queue::Queue;

/// The launch is in order with the stream given to [`Queue::in_order_with`], or else with the
/// default stream.
impl<T: Plain + DeviceCopy> Argument for DeviceBuffer<T> {
    fn pass(&self) -> Pass<'_> {
        Pass::cuda_memory::<T>(self.as_device_ptr().as_raw(), self.len())
    }
}

impl<'a, T: Data + Plain + DeviceCopy> CaptureForeign<'a> for &'a DeviceBuffer<T> {
    type Reference = Slice<T>;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, Slice<T>> {
        Captured::buffer(DeviceBuffer::pass(self))
    }
}

impl<'a, T: Data + Plain + DeviceCopy> CaptureMut<'a> for &'a mut DeviceBuffer<T> {
    type Reference = SliceMut<T>;

    fn capture_buffer_to_write(self) -> Captured<'a, SliceMut<T>> {
        Captured::buffer(DeviceBuffer::pass(self))
    }
}

#[doc(hidden)]
impl<T: DeviceCopy> Index<AllElements> for DeviceBuffer<T> {
    type Output = [T];

    fn index(&self, _: AllElements) -> &[T] {
        never()
    }
}

#[doc(hidden)]
impl<T: DeviceCopy> IndexMut<AllElements> for DeviceBuffer<T> {
    fn index_mut(&mut self, _: AllElements) -> &mut [T] {
        never()
    }
}

impl Queue {
    /// A handle whose launches, copies and fills follow the stream's work so far, and precede what
    /// it is given later.
    pub fn in_order_with(&self, stream: Arc<Stream>) -> Result<Self> {
        if self.engine().info.capabilities.default_peer_stream.is_none() {
            return Err(Error::invalid(format!(
                "a CUDA stream cannot be in order with {}",
                self.device().id()
            )));
        }
        let mut queue = self.clone();
        queue.ordering.peer = Some(stream.as_inner().expose_provenance());
        queue.peer_owner = Some(stream);
        Ok(queue)
    }
}
