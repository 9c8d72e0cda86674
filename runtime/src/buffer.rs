//! Device memory with a type and a length.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::launch::{Argument, ArgumentKind, ErasedArgument};
use crate::plain::{Plain, as_bytes};
use crate::scheduler::{
    AccessMode, BufferAccess, BufferAccesses, CommandOrdering, CommandWork, DeviceAllocation,
    DeviceJob, RawBuffer,
};
use crate::trace::Label;

/// An array of values in a device's memory. The memory stays allocated until the device is done
/// with it, even if the buffer is dropped.
///
/// A queue of any device can use a buffer, whose contents then move to that device.
pub struct Buffer<T> {
    pub(crate) raw: RawBuffer,
    device: Device,
    len: usize,
    element: PhantomData<T>,
}

impl Device {
    /// Creates a buffer that holds a copy of the values.
    pub fn buffer<T: Plain>(&self, values: &[T]) -> Result<Buffer<T>> {
        Buffer::from_values(self, values)
    }

    /// Creates a buffer of `len` values whose bytes are all zero.
    pub fn zeros<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeros(self, len)
    }

    /// Like [`Device::zeros`], but saves the fill, for a buffer that is about to be written. Until
    /// then its values are unspecified, and may be those of a buffer that was dropped.
    pub fn scratch<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(Buffer::allocate(self, len)?.0)
    }
}

impl<T> Buffer<T> {
    /// Returns the number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns whether the buffer holds no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the device that the buffer was created on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns a sub-buffer, which shares its values with this buffer. Commands on sub-buffers that
    /// do not overlap can run concurrently.
    ///
    /// ```
    /// # let device = petrary::Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let all = device.buffer(&[1, 2, 3, 4])?;
    /// let front = all.slice(..2)?;
    /// let mut back = all.slice(2..)?;
    /// queue.enqueue(2, petrary::block!(|i| back[i] += front[i]))?;
    /// assert_eq!(queue.read(&all)?, [1, 2, 4, 6]);
    /// # Ok::<(), petrary::Error>(())
    /// ```
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            return Err(Error::invalid(format!(
                "{start}..{end} is out of range for a buffer of {} values",
                self.len
            )));
        }
        let offset = |index: usize| self.raw.range.start + (index * size_of::<T>()) as u64;
        let raw =
            RawBuffer { storage: self.raw.storage.clone(), range: offset(start)..offset(end) };
        Ok(Self::from_raw(&self.device, raw, end - start))
    }

    pub(crate) fn from_raw(device: &Device, raw: RawBuffer, len: usize) -> Self {
        Self { raw, device: device.clone(), len, element: PhantomData }
    }

    /// Returns an error unless the buffer holds `len` values. `other` names the owner of that
    /// length in the message.
    pub(crate) fn check_len(&self, len: usize, other: &str) -> Result<()> {
        if len == self.len {
            return Ok(());
        }
        Err(Error::invalid(format!("the buffer holds {} values, and {other} {len}", self.len)))
    }
}

impl<T: Plain> Buffer<T> {
    /// Returns a buffer that shares this buffer's bytes, as values of another type.
    pub fn cast<U: Plain>(&self) -> Result<Buffer<U>> {
        let bytes = self.raw.bytes();
        let size = size_of::<U>() as u64;
        let name = std::any::type_name::<U>();
        if size == 0 || !bytes.is_multiple_of(size) || !self.raw.is_aligned_to(align_of::<U>()) {
            return Err(Error::invalid(format!(
                "{bytes} bytes at offset {} are not a whole number of aligned values of `{name}`",
                self.raw.range.start
            )));
        }
        Ok(Buffer::from_raw(&self.device, self.raw.clone(), (bytes / size) as usize))
    }

    /// Allocates a buffer, and copies the values into it.
    pub(crate) fn from_values(device: &Device, values: &[T]) -> Result<Self> {
        let (buffer, allocation) = Self::allocate(device, values.len())?;
        if buffer.raw.bytes() > 0 {
            let label = Label::for_transfer(device.id(), "write", buffer.raw.bytes());
            // SAFETY: the allocation is new, so nothing else uses it, and it has room for the
            // values.
            let write = || unsafe { allocation.memory.write(0, &as_bytes(values)) };
            Label::run_on_host(label, || write().map_err(|error| allocation.error(error)))?;
        }
        Ok(buffer)
    }

    /// Allocates a buffer, and schedules a fill with zeros.
    pub(crate) fn zeros(device: &Device, len: usize) -> Result<Self> {
        let (buffer, allocation) = Self::allocate(device, len)?;
        let RawBuffer { storage, range } = buffer.raw.clone();
        if !range.is_empty() {
            let job = DeviceJob::fill(&allocation, 0..padded(range.end), 0);
            let label = Label::for_transfer(device.id(), "fill", range.end);
            let accesses = BufferAccesses(smallvec::smallvec![BufferAccess {
                storage,
                allocation,
                range,
                mode: AccessMode::Initialise
            }]);
            // SAFETY: the filled words lie within the allocation, which is padded to whole words.
            unsafe {
                device.scheduler()?.start(
                    &CommandOrdering::default(),
                    accesses,
                    CommandWork::Device(job),
                    label,
                )
            }?;
        }
        Ok(buffer)
    }

    fn allocate(device: &Device, len: usize) -> Result<(Self, Arc<DeviceAllocation>)> {
        let bytes = Self::checked_bytes(device, len)?;
        let allocation = device.engine()?.allocate(padded(bytes))?;
        let raw = RawBuffer::whole(allocation.clone(), bytes);
        Ok((Self::from_raw(device, raw, len), allocation))
    }

    /// Returns the size of `len` values, or an error if the device allows no such buffer.
    pub(crate) fn checked_bytes(device: &Device, len: usize) -> Result<u64> {
        // Evaluate the derive's check for padding.
        _ = T::NUMBER;
        let bytes = len as u128 * size_of::<T>() as u128;
        let limit = device.limits().buffer_bytes;
        if bytes > limit.into() {
            let message = format!(
                "a buffer of {bytes} bytes is more than {} allows, which is {limit}",
                device.id()
            );
            return Err(Error::OutOfMemory { message });
        }
        Ok(bytes as u64)
    }
}

/// Rounds a size up to whole words, and at least one, since some devices store a byte by changing
/// its word.
pub(crate) fn padded(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(4)
}

impl<T: Plain> Argument for Buffer<T> {
    fn erase(&self) -> ErasedArgument<'_> {
        ErasedArgument::new::<T>(ArgumentKind::Buffer(Cow::Borrowed(&self.raw)))
    }
}

/// Lets `&x` be an argument whether `x` is a buffer or a reference to one.
impl<T: Plain> Argument for &Buffer<T> {
    fn erase(&self) -> ErasedArgument<'_> {
        Buffer::erase(self)
    }
}

impl<T: Plain> Argument for &mut Buffer<T> {
    fn erase(&self) -> ErasedArgument<'_> {
        Buffer::erase(self)
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} on {})", std::any::type_name::<T>(), self.len, self.device.id())
    }
}
