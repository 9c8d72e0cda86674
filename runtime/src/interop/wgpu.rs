//! A program's own `wgpu` device, and its buffers.

use petrary_drivers::ForeignMemory;

use crate::buffer::{Buffer, RawBuffer};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::plain::Plain;

impl Device {
    /// A device that works through the program's own. Its commands are on that queue by the time
    /// that starting them returns, and so are in order with the program's.
    pub fn from_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self::borrowed("wgpu", petrary_drivers::borrow_wgpu_device(device, queue))
    }

    /// A buffer that is the same memory as one of the device given to [`Device::from_wgpu`]. It
    /// needs the usage `STORAGE`; reading and writing it from the host need `COPY_SRC` and
    /// `COPY_DST`.
    pub fn share_wgpu<T: Plain>(&self, buffer: &wgpu::Buffer) -> Result<Buffer<T>> {
        let engine = self.engine()?;
        let bytes = buffer.size();
        let limit = self.limits().buffer_bytes;
        let memory = engine
            .driver
            .import(&ForeignMemory::Wgpu(buffer.clone()))
            .filter(|_| engine.is_borrowed);
        let memory = memory.ok_or_else(|| {
            Error::invalid(format!("{} was not made by `Device::from_wgpu`", self.id()))
        })?;
        if !buffer.usage().contains(wgpu::BufferUsages::STORAGE) {
            return Err(Error::invalid("a shared `wgpu::Buffer` needs the usage `STORAGE`"));
        } else if bytes == 0 || !bytes.is_multiple_of(4) || bytes > limit {
            return Err(Error::invalid(format!(
                "a shared `wgpu::Buffer` is whole words, up to {limit} bytes, and this has {bytes}"
            )));
        }
        Buffer::<u8>::around(
            self,
            RawBuffer::whole(engine.holding(memory, 0), bytes),
            bytes as usize,
        )
        .cast()
    }
}
