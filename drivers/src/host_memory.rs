//! The program's own memory, in the role of a device's.

use std::ptr;

use crate::{DeviceMemory, Result};

/// Memory of this process that something else owns. The `cpu` driver's commands can use it, if it
/// is aligned for the numbers that they access.
pub struct HostMemory {
    start: *mut u8,
}

// SAFETY: the value is only an address, and the callers of the unsafe methods order all accesses.
unsafe impl Send for HostMemory {}
// SAFETY: the same holds.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    /// Wraps an address. The callers of the unsafe methods vouch for the memory there.
    pub fn new(start: *mut u8) -> Self {
        Self { start }
    }

    fn at(&self, offset: u64) -> *mut u8 {
        self.start.wrapping_add(offset as usize)
    }
}

impl DeviceMemory for HostMemory {
    fn address(&self) -> Option<u64> {
        Some(self.start.expose_provenance() as u64)
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        Some(self.start)
    }

    unsafe fn read(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller keeps the range in bounds and unwritten.
        unsafe { copy(self.at(offset), to.as_mut_ptr(), to.len()) };
        Ok(())
    }

    unsafe fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller keeps the range in bounds and unused.
        unsafe { copy(from.as_ptr(), self.at(offset), from.len()) };
        Ok(())
    }
}

/// Copies bytes, unless they are in place already. OpenCL lets a program read a buffer into the
/// very memory that holds it.
///
/// # Safety
/// As for [`ptr::copy`].
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    if !ptr::eq(from, to) {
        // SAFETY: the caller upholds the same contract.
        unsafe { ptr::copy(from, to, bytes) };
    }
}
