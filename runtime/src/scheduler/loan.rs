//! A slice of the program's that holds a buffer's bytes for a while.
//!
//! The slice is one of the storage's copies. Kernels on `cpu` use it in place, and for any other
//! device the bytes move, as they do between devices.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use petrary_drivers::HostMemory;
use petrary_target::cpu::MAX_BUFFER_BYTES;

use super::pool::DeviceAllocation;
use super::storage::AccessMode;
use crate::error::{Error, Result};

/// The alignment that code on `cpu` needs of a buffer. Fills store whole words, and only x86
/// forgives a 64-bit atomic that is misaligned.
const IN_PLACE_ALIGN: usize = if cfg!(target_arch = "x86_64") { 4 } else { 8 };

pub(crate) struct Loan {
    pub(super) slice: Arc<DeviceAllocation>,
    is_mutable: bool,
    /// This is set and read only under the lock that orders commands.
    has_ended: AtomicBool,
}

impl Loan {
    pub fn new(slice: *mut [u8], is_mutable: bool) -> Self {
        let suits_cpu_kernels =
            slice.addr().is_multiple_of(IN_PLACE_ALIGN) && slice.len() as u64 <= MAX_BUFFER_BYTES;
        Self {
            slice: DeviceAllocation::of_host(HostMemory::new(slice.cast()), suits_cpu_kernels),
            is_mutable,
            has_ended: AtomicBool::new(false),
        }
    }

    /// Returns an error unless the loan allows a new command this access.
    pub(super) fn check(&self, mode: AccessMode) -> Result<()> {
        if self.has_ended.load(Relaxed) {
            return Err(Error::invalid(
                "the buffer stands for a slice that was lent in a scope, and that scope has ended",
            ));
        }
        if mode != AccessMode::Read && !self.is_mutable {
            return Err(Error::invalid(
                "the command may write to a slice that was lent for reading; use `lend_mut`, or \
                 copy the slice with `device.buffer`",
            ));
        }
        Ok(())
    }

    /// Refuses all later commands.
    pub(super) fn end(&self) {
        self.has_ended.store(true, Relaxed);
    }
}
