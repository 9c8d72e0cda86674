//! Explains the crash when an unchecked kernel takes the process down.

/// The hint that follows a crash, and also a device's own error.
pub const ADVICE: &str = "help: run it with --check, which finds accesses that are out of range";

/// Installs signal handlers that blame any later fault or abort on the kernel, which has then
/// overrun memory or damaged the heap.
#[cfg(unix)]
pub fn blame_the_kernel() {
    extern "C" fn report(_: libc::c_int) {
        // SAFETY: both functions may be called in a handler, and the texts are static.
        unsafe {
            for text in [
                "error: the kernel crashed, most likely on an access that is out of bounds\n",
                ADVICE,
                "\n",
            ] {
                libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
            }
            libc::_exit(1);
        }
    }
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT] {
        // SAFETY: zeros are a valid action with an empty mask, and the handler has the type that
        // these flags ask for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = report as *const () as usize;
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

#[cfg(not(unix))]
pub fn blame_the_kernel() {}
