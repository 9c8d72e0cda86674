//! The host's memory, in the role of a device's.

use std::alloc::{self, Layout};
use std::ptr;

use crate::{DeviceMemory, Error, Result};

/// The alignment of [`HostMemory::zeroed`], which is that of a device's memory.
const ALIGN: usize = 128;
/// Unused bytes at both ends of allocated memory, so that a kernel which strays a little does not
/// harm the heap.
const MARGIN: usize = 512;

/// Memory of this process. The `cpu` driver's commands can use it, if it is aligned for the numbers
/// that they access.
pub struct HostMemory {
    start: *mut u8,
    /// The block to free, unless something else owns the memory.
    owned: Option<(*mut u8, Layout)>,
}

// SAFETY: the value is only an address, and the callers of the unsafe methods order all accesses.
unsafe impl Send for HostMemory {}
// SAFETY: the same holds.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    /// Wraps an address. The callers of the unsafe methods vouch for the memory there.
    pub fn new(start: *mut u8) -> Self {
        Self { start, owned: None }
    }

    /// Allocates zeros, aligned to 128 bytes.
    pub fn zeroed(bytes: u64) -> Result<Self> {
        let no_room = || Error::OutOfMemory(format!("the host has no memory for {bytes} bytes"));
        let padded = usize::try_from(bytes.saturating_add((2 * MARGIN + ALIGN) as u64));
        // With no alignment to meet, the allocator leaves the pages untouched until they are used.
        let layout = padded.ok().and_then(|size| Layout::array::<u8>(size).ok());
        let layout = layout.ok_or_else(no_room)?;
        // SAFETY: the layout is not empty.
        let block = unsafe { alloc::alloc_zeroed(layout) };
        if block.is_null() {
            return Err(no_room());
        }
        let start = block.map_addr(|address| (address + MARGIN).next_multiple_of(ALIGN));
        Ok(Self { start, owned: Some((block, layout)) })
    }

    fn at(&self, offset: u64) -> *mut u8 {
        self.start.wrapping_add(offset as usize)
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        if let Some((block, layout)) = self.owned {
            // SAFETY: this is what `zeroed` allocated.
            unsafe { alloc::dealloc(block, layout) };
        }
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
