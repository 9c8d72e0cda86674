//! Ends the work that is in flight when the program exits, before vendors' libraries take themselves apart under it.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::{device, event};

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

pub fn has_begun() -> bool {
    HAS_BEGUN.load(SeqCst)
}

extern "C" fn drain() {
    HAS_BEGUN.store(true, SeqCst);
    // No panic may reach C, and one has printed its message.
    _ = std::panic::catch_unwind(|| {
        event::cancel_user_events();
        // The threads of `cpu` use nothing that is taken apart, and can simply stop.
        device::opened()
            .filter(|opened| opened.queue.device().id() != "cpu")
            .for_each(|opened| _ = opened.queue.finish());
    });
}

struct AtEndOfThread;

impl Drop for AtEndOfThread {
    fn drop(&mut self) {
        drain();
    }
}

/// For after a driver has been loaded, since the last handler to be registered runs first.
pub fn prepare() {
    static HANDLER: Once = Once::new();
    // SAFETY: the library is never unloaded.
    HANDLER.call_once(|| _ = unsafe { libc::atexit(drain) });

    // A vendor's compiler registers handlers of its own later, and the main thread's variables end before all handlers.
    thread_local! {
        static GUARD: AtEndOfThread = const { AtEndOfThread };
    }
    if is_main_thread() {
        _ = GUARD.try_with(|_| ());
    }
}

#[cfg(target_os = "linux")]
fn is_main_thread() -> bool {
    // SAFETY: neither call can fail.
    unsafe { libc::gettid() == libc::getpid() }
}

#[cfg(not(target_os = "linux"))]
fn is_main_thread() -> bool {
    false
}
