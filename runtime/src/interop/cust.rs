//! Interoperation with `cust`'s buffers and streams. They must belong to the device's primary
//! context, as they do after `cust::quick_init`.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use cust::memory::{DeviceBuffer, DeviceCopy};
use cust::stream::Stream;
use petrary_drivers::ForeignMemory;
use petrary_rust_front::Data;
use petrary_rust_front::expansion::never;

use crate::block::capture::{AllElements, CaptureForeign, CaptureMut, Captured, Slice, SliceMut};
use crate::error::{Error, Result};
use crate::launch::{Argument, ArgumentKind, ErasedArgument};
use crate::plain::Plain;
use crate::queue::Queue;
use crate::scheduler::{DeviceAllocation, Engine};

/// A launch with this argument is ordered with the stream given to [`Queue::in_order_with`], or
/// else with CUDA's default stream.
impl<T: Plain + DeviceCopy> Argument for DeviceBuffer<T> {
    fn erase(&self) -> ErasedArgument<'_> {
        const { assert!(!T::NEEDS_REPAIR, "a kernel could make a `bool` or an enum of `cust` invalid") };
        let address = self.as_device_ptr().as_raw();
        let bytes = (self.len() * size_of::<T>()) as u64;
        ErasedArgument::new::<T>(ArgumentKind::Foreign { address, bytes, import })
    }
}

/// Wraps the CUDA memory at `address` as an allocation of the engine's device.
fn import(engine: &Arc<Engine>, address: u64) -> Result<Arc<DeviceAllocation>> {
    match engine.driver.import(&ForeignMemory::CudaAddress(address)) {
        Some(memory) => Ok(engine.wrap_memory(memory, 0)),
        None => {
            Err(Error::invalid(format!("a `cust` buffer is not in the memory of {}", engine.id)))
        }
    }
}

impl<'a, T: Data + Plain + DeviceCopy> CaptureForeign<'a> for &'a DeviceBuffer<T> {
    type Reference = Slice<T>;

    fn blocks_capture_only_data_and_buffers(self) -> Captured<'a, Slice<T>> {
        Captured::buffer(DeviceBuffer::erase(self))
    }
}

impl<'a, T: Data + Plain + DeviceCopy> CaptureMut<'a> for &'a mut DeviceBuffer<T> {
    type Reference = SliceMut<T>;

    fn capture_buffer_to_write(self) -> Captured<'a, SliceMut<T>> {
        Captured::buffer(DeviceBuffer::erase(self))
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
    /// Returns a handle whose launches, copies and fills run after the work that the stream has so
    /// far, and before the work that it gets later.
    pub fn in_order_with(&self, stream: Arc<Stream>) -> Result<Self> {
        if self.engine().info.capabilities.default_peer_stream.is_none() {
            return Err(Error::invalid(format!(
                "cannot use a CUDA stream with {}, which is not a CUDA device",
                self.device().id()
            )));
        }
        let mut queue = self.clone();
        queue.ordering.peer = Some(stream.as_inner().expose_provenance());
        queue.peer_owner = Some(stream);
        Ok(queue)
    }
}
