//! Interoperation with a program's own `wgpu` device and buffers.

use petrary_drivers::ForeignMemory;

use crate::buffer::Buffer;
use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::plain::Plain;
use crate::scheduler::RawBuffer;

impl Device {
    /// Wraps the program's own `wgpu` device. Each command is on `queue` by the time that the call
    /// which starts it returns, so it is ordered with the program's own submissions.
    pub fn from_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self::borrowed("wgpu", petrary_drivers::borrow_wgpu_device(device, queue))
    }

    /// Wraps a buffer of the device given to [`Device::from_wgpu`], without a copy. The buffer
    /// needs the usage `STORAGE`. Reading and writing it from the host need `COPY_SRC` and
    /// `COPY_DST`.
    pub fn share_wgpu<T: Plain>(&self, buffer: &wgpu::Buffer) -> Result<Buffer<T>> {
        let engine = self.engine()?;
        let bytes = buffer.size();
        let limit = self.limits().buffer_bytes;
        let imported = engine.driver.import(&ForeignMemory::Wgpu(buffer.clone()));
        let (Some(memory), true) = (imported, engine.is_borrowed) else {
            return Err(Error::invalid(format!(
                "{} was not made by `Device::from_wgpu`",
                self.id()
            )));
        };
        if !buffer.usage().contains(wgpu::BufferUsages::STORAGE) {
            return Err(Error::invalid("a shared `wgpu::Buffer` needs the usage `STORAGE`"));
        } else if bytes == 0 || !bytes.is_multiple_of(4) || bytes > limit {
            return Err(Error::invalid(format!(
                "a shared `wgpu::Buffer` needs a multiple of 4 bytes, up to {limit}, \
                 but has {bytes}"
            )));
        }
        let raw = RawBuffer::whole(engine.wrap_memory(memory, 0), bytes);
        Buffer::<u8>::from_raw(self, raw, bytes as usize).cast()
    }
}
