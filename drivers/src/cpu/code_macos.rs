//! Memory that holds machine code on macOS, whose hardened runtime runs it only from pages mapped
//! with `MAP_JIT`.

use std::ffi::c_void;
use std::{io, ptr};

use libc::{MAP_ANON, MAP_FAILED, MAP_JIT, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};

/// Executable pages, which are unmapped when this is dropped.
pub struct MachineCode {
    start: *mut c_void,
    bytes: usize,
}

// SAFETY: the value owns its pages, which never change after `new`.
unsafe impl Send for MachineCode {}
// SAFETY: shared references only read the pages.
unsafe impl Sync for MachineCode {}

impl MachineCode {
    pub fn new(bytes: &[u8]) -> io::Result<Self> {
        let protection = PROT_READ | PROT_WRITE | PROT_EXEC;
        let flags = MAP_PRIVATE | MAP_ANON | MAP_JIT;
        // SAFETY: the mapping is new.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes.len(), protection, flags, -1, 0) };
        if start == MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let mut code = Self { start, bytes: bytes.len() };
        #[cfg(target_arch = "aarch64")]
        code.fill(bytes);
        #[cfg(not(target_arch = "aarch64"))]
        code.fill(bytes)?;
        Ok(code)
    }

    /// On Apple's processors `mprotect` is refused. Instead, each thread switches between writing
    /// all `MAP_JIT` pages and executing them.
    #[cfg(target_arch = "aarch64")]
    fn fill(&mut self, bytes: &[u8]) {
        unsafe extern "C" {
            fn sys_icache_invalidate(start: *mut c_void, bytes: usize);
        }
        // SAFETY: the pages have room for the bytes, and this thread runs no generated code
        // meanwhile.
        unsafe {
            libc::pthread_jit_write_protect_np(0);
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.start.cast(), self.bytes);
            libc::pthread_jit_write_protect_np(1);
            sys_icache_invalidate(self.start, self.bytes);
        }
    }

    #[cfg(not(target_arch = "aarch64"))]
    fn fill(&mut self, bytes: &[u8]) -> io::Result<()> {
        // SAFETY: `self` owns the pages, which have room for the bytes.
        let status = unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.start.cast(), self.bytes);
            libc::mprotect(self.start, self.bytes, PROT_READ | PROT_EXEC)
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    pub fn start(&self) -> *const u8 {
        self.start.cast()
    }
}

impl Drop for MachineCode {
    fn drop(&mut self) {
        // SAFETY: this is what `new` mapped, and a kernel outlives the work that uses it.
        unsafe { libc::munmap(self.start, self.bytes) };
    }
}
