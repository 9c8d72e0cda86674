//! Device memory with a type and a length.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use petrary_drivers::{Command, Placement};

use crate::device::Device;
use crate::error::{Error, Result};
use crate::plain::{Plain, as_bytes, as_bytes_mut};
use crate::scheduler::{Storage, Submission};

/// Values in a device's memory. They stay there until the device is done with them, even if the buffer is dropped.
pub struct Buffer<T> {
    pub(crate) raw: RawBuffer,
    len: usize,
    element: PhantomData<T>,
}

/// A buffer, whatever its type.
pub struct RawBuffer {
    pub(crate) storage: Arc<Storage>,
    pub(crate) device: Device,
    pub(crate) bytes: u64,
}

impl Drop for RawBuffer {
    fn drop(&mut self) {
        self.device.stream().iter().for_each(|stream| stream.note_dropped(&self.storage, self.bytes));
    }
}

impl<T> Buffer<T> {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.raw.device
    }
}

impl<T: Plain> Buffer<T> {
    pub(crate) fn holding(device: &Device, values: &[T]) -> Result<Self> {
        let mut buffer = Self::allocate(device, values.len())?;
        buffer.write(values)?;
        Ok(buffer)
    }

    pub(crate) fn zeros(device: &Device, len: usize) -> Result<Self> {
        let buffer = Self::allocate(device, len)?;
        let storage = &buffer.raw.storage;
        let fill = Command::Fill { memory: &*storage.memory, offset: 0, bytes: padded(buffer.raw.bytes), word: 0 };
        // SAFETY: the range is the memory's own, which the submission holds.
        unsafe { device.stream()?.submit(&[fill], Submission::writing(storage)) }?;
        Ok(buffer)
    }

    fn allocate(device: &Device, len: usize) -> Result<Self> {
        let (bytes, limit) = (len as u128 * size_of::<T>() as u128, device.limits().buffer_bytes);
        if bytes > limit.into() {
            let message = format!("a buffer of {bytes} bytes is more than {} allows, which is {limit}", device.id());
            return Err(Error::OutOfMemory { message });
        }
        let memory = device.stream()?.allocate(padded(bytes as u64), Placement::Device)?;
        let raw = RawBuffer { storage: Storage::new(memory), device: device.clone(), bytes: bytes as u64 };
        Ok(Self { raw, len, element: PhantomData })
    }

    pub(crate) fn write(&mut self, values: &[T]) -> Result<()> {
        self.check_len(values.len())?;
        // SAFETY: the buffer holds that many bytes, and `&mut self` keeps new commands away from it.
        unsafe { self.raw.device.stream()?.write(&self.raw.storage, as_bytes(values)) }
    }

    pub(crate) fn read(&self, values: &mut [T]) -> Result<()> {
        self.check_len(values.len())?;
        // SAFETY: the buffer holds that many bytes. A new command that writes it needs `&mut self`, or is `unsafe`.
        unsafe { self.raw.device.stream()?.read(&self.raw.storage, as_bytes_mut(values)) }
    }

    fn check_len(&self, len: usize) -> Result<()> {
        if len == self.len {
            return Ok(());
        }
        Err(Error::invalid(format!("the buffer holds {} values, and the slice {len}", self.len)))
    }
}

/// Whole words, since some devices store a byte by changing its word.
pub(crate) fn padded(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(4)
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} on {})", std::any::type_name::<T>(), self.len, self.raw.device.id())
    }
}
