//! Ends the work that is in flight when the program exits, before vendors' libraries take themselves apart under it.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::{callbacks, device, event};

/// Each takes memory for good.
const MAX_HANDLERS: usize = 1 << 16;

extern "C" fn drain() {
    // No panic may reach C, and one has printed its message.
    _ = std::panic::catch_unwind(|| {
        callbacks::stop();
        event::cancel_user_events();
        // The threads of `cpu` use nothing that is taken apart, and can simply stop.
        device::opened()
            .filter(|opened| opened.queue.device().id() != "cpu")
            .for_each(|opened| _ = opened.queue.finish());
    });
}

/// The last handler to be registered runs first, and vendors' compilers register theirs as they go. A thread's variables end
/// before any handler runs, so the one that calls `exit` can still put ours in front.
struct AtEndOfThread;

impl Drop for AtEndOfThread {
    fn drop(&mut self) {
        register();
    }
}

fn register() {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    if COUNT.fetch_add(1, SeqCst) < MAX_HANDLERS {
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(drain) };
    }
}

/// For each thread that starts work or sets a callback.
pub fn prepare() {
    thread_local! {
        static GUARD: AtEndOfThread = {
            register();
            AtEndOfThread
        };
    }
    _ = GUARD.try_with(|_| ());
}
