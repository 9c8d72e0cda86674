//! Prints the output of a kernel's `printf` calls.

use std::sync::Arc;

use petrary_jit::print::{CAPACITY, OUTPUT_BYTES};

use super::console;
use super::records::KernelDecoder;
use super::scratch::ScratchSlice;
use crate::plain::as_bytes_mut;

/// The memory that one launch prints to.
pub(super) struct PrintfOutput {
    pub slice: ScratchSlice,
    pub decoder: Arc<dyn KernelDecoder>,
    /// The kernel's pointer to the program's data, which holds the format strings.
    pub data_address: u64,
}

impl PrintfOutput {
    /// Prints the output, and leaves the memory empty for another launch.
    ///
    /// # Safety
    /// The launch has completed.
    pub unsafe fn flush(&self) -> petrary_drivers::Result<()> {
        let slice = &self.slice;
        let mut claimed = [0u64];
        // SAFETY: the launch has completed.
        unsafe { slice.memory.read(slice.offset, as_bytes_mut(&mut claimed)) }?;
        let mut words = vec![0u64; claimed[0].min(CAPACITY + 1) as usize];
        if words.is_empty() {
            return Ok(());
        }
        // SAFETY: the launch has completed, and the words are within the capacity.
        unsafe {
            slice.memory.read(slice.offset + 8, as_bytes_mut(&mut words))?;
            slice.memory.write(slice.offset, &[0; 8])?;
        }
        console::STDOUT.write(self.decoder.format_output(&words, self.data_address));
        if claimed[0] > CAPACITY {
            let limit = OUTPUT_BYTES >> 20;
            let warning = format!(
                "warning: a launch's `printf` values passed {limit} MiB, and the rest were \
                 dropped\n"
            );
            console::STDERR.write(warning.into_bytes());
        }
        Ok(())
    }
}
