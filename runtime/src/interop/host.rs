//! Interoperation through raw pointers on `cpu`, for memory that no scope or view can cover.

use std::ptr;

use crate::buffer::Buffer;
use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::plain::Plain;
use crate::queue::Queue;
use crate::scheduler::{AccessMode, BufferAccesses, CommandWork, RawBuffer};

/// The alignment of the largest number that kernels load in one piece, or update atomically.
const SHARED_ALIGN: usize = 8;

impl Device {
    /// Wraps the program's own memory as a buffer on `cpu`, without a copy. The memory must start
    /// at a multiple of 8 bytes, and never moves to another device. [`Device::scope`] is the safe
    /// way.
    ///
    /// # Safety
    /// The values are initialised, and stay valid as long as commands or views use the buffer. The
    /// program does not write them while those use them, nor read them while those write them. No
    /// other buffer covers the same memory, unless both are only read.
    pub unsafe fn share_host<T: Plain>(&self, values: *mut [T]) -> Result<Buffer<T>> {
        self.check_is_cpu("`share_host`")?;
        if T::NEEDS_REPAIR {
            return Err(Error::invalid(
                "`share_host` cannot share a `bool` or an enum, which a kernel could make invalid",
            ));
        }
        let bytes = Buffer::<T>::checked_bytes(self, values.len())?;
        if !values.addr().is_multiple_of(SHARED_ALIGN) {
            return Err(Error::invalid(format!(
                "shared memory must start at a multiple of {SHARED_ALIGN} bytes"
            )));
        }
        let raw = RawBuffer::shared(ptr::slice_from_raw_parts_mut(values.cast(), bytes as usize));
        Ok(Buffer::from_raw(self, raw, values.len()))
    }

    fn check_is_cpu(&self, call: &str) -> Result<()> {
        if self.info().capabilities.is_in_process {
            return Ok(());
        }
        Err(Error::invalid(format!("{call} needs the device cpu, and not {}", self.id())))
    }
}

impl Queue {
    /// Returns the address of a buffer's values on `cpu`, and starts a command that is ordered like
    /// a write to them, but does nothing. [`Queue::view_mut`] is the safe way.
    ///
    /// Once the event is done, the program may read and write there, whenever no command uses the
    /// values. That holds until the buffer is dropped, or is used on another device. A `bool` or
    /// an enum there may be invalid, since nothing has repaired it.
    ///
    /// For [shared virtual memory](Device::svm_buffer) this works on every device, and brings the
    /// values to the host. Call [`Queue::start_unmap`] after writing them.
    pub fn start_map<T: Plain>(&self, buffer: &mut Buffer<T>) -> Result<(*mut T, Event)> {
        if buffer.raw.is_svm() {
            return self.start_svm_map(buffer, AccessMode::Update);
        }
        self.device().check_is_cpu("`start_map`")?;
        let mut accesses = BufferAccesses::default();
        let allocation = buffer.raw.access(self.engine(), &mut accesses, AccessMode::Update)?;
        let start = allocation.memory.host_pointer().expect("the memory of `cpu` is the host's");
        // SAFETY: the command does no work.
        let event = unsafe { self.start(accesses, CommandWork::nothing(), None) }?;
        Ok((start.wrapping_add(buffer.raw.range.start as usize).cast(), event))
    }
}
