//! Memory that holds machine code, and that no thread can write and execute at once.

use std::io;

use memmap2::{Mmap, MmapMut};

/// Executable pages, which are unmapped when this is dropped.
pub struct MachineCode(Mmap);

impl MachineCode {
    pub fn new(bytes: &[u8]) -> io::Result<Self> {
        let mut pages = MmapMut::map_anon(bytes.len())?;
        pages.copy_from_slice(bytes);
        let pages = pages.make_exec()?;
        #[cfg(all(unix, not(target_arch = "x86_64")))]
        {
            unsafe extern "C" {
                fn __clear_cache(start: *const u8, end: *const u8);
            }
            // SAFETY: the range is mapped.
            unsafe { __clear_cache(pages.as_ptr_range().start, pages.as_ptr_range().end) };
        }
        Ok(Self(pages))
    }

    pub fn start(&self) -> *const u8 {
        self.0.as_ptr()
    }
}
