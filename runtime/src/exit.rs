//! Shuts Petrary down safely when the process exits with devices still open.
//!
//! Vendors' libraries tear themselves down in exit handlers, while all other threads still run. A
//! thread that is inside such a library then crashes the process. So Petrary's handler runs first,
//! and waits for the devices' work and for Petrary's threads.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use petrary_drivers::fork::PerProcess;
use petrary_drivers::sync::{Condvar, Mutex};

/// How long the exit waits, since a kernel may never end.
const TIMEOUT: Duration = Duration::from_secs(10);

static FIRST_STEP: OnceLock<fn()> = OnceLock::new();

thread_local! {
    /// How many [`BusyGuard`] guards this thread has.
    static OWN_GUARDS: Cell<usize> = const { Cell::new(0) };
}

/// A device whose work runs in a vendor's library, and must end before the process exits.
pub(crate) trait Drain: Send + Sync {
    /// Waits for all work that can end without the program's help.
    fn drain(&self);
}

#[derive(Default)]
struct ExitCoordinator {
    has_begun: AtomicBool,
    state: Mutex<ExitState>,
    has_changed: Condvar,
}

#[derive(Default)]
struct ExitState {
    devices: Vec<Weak<dyn Drain>>,
    busy_guards: usize,
    is_draining: bool,
}

fn shared() -> &'static ExitCoordinator {
    static EXIT: PerProcess<ExitCoordinator> = PerProcess::new();
    EXIT.get_or_init(ExitCoordinator::default)
}

/// A guard that one of Petrary's threads holds while it may call a vendor's library. The exit
/// handler waits until the guard is dropped.
pub(crate) struct BusyGuard(&'static ExitCoordinator);

impl BusyGuard {
    pub fn new() -> Self {
        let exit = shared();
        exit.state.lock().busy_guards += 1;
        OWN_GUARDS.set(OWN_GUARDS.get() + 1);
        Self(exit)
    }
}

impl Drop for BusyGuard {
    fn drop(&mut self) {
        OWN_GUARDS.set(OWN_GUARDS.get() - 1);
        self.0.state.lock().busy_guards -= 1;
        self.0.has_changed.notify_all();
    }
}

/// Returns whether the process is exiting. If a thread gets `false` while it holds a [`BusyGuard`]
/// guard, the exit handler waits for that thread.
pub(crate) fn has_begun() -> bool {
    shared().has_begun.load(SeqCst)
}

/// Makes the exit handler wait for a device's work, if the device is still open by then.
pub(crate) fn add_device(device: Weak<dyn Drain>) {
    prepare();
    let mut state = shared().state.lock();
    state.devices.retain(|known| known.strong_count() > 0);
    state.devices.push(device);
}

/// Sets a function that the exit handler calls before it waits. Only the first call has an effect.
pub fn set_first_step(step: fn()) {
    _ = FIRST_STEP.set(step);
}

/// Makes Petrary's exit handler run before the vendors', if the calling thread is the one that
/// exits.
#[inline]
pub fn prepare() {
    /// The last handler to be registered runs first, and vendors' compilers register theirs at any
    /// time. Thread-locals are dropped before any handler runs, so the thread that calls `exit` can
    /// still register Petrary's handler last.
    struct RegisterAtEndOfThread;

    impl Drop for RegisterAtEndOfThread {
        fn drop(&mut self) {
            register();
        }
    }

    thread_local! {
        static GUARD: RegisterAtEndOfThread = {
            register();
            RegisterAtEndOfThread
        };
    }
    _ = GUARD.try_with(|_| ());
}

#[cfg(unix)]
fn register() {
    use std::sync::atomic::AtomicUsize;

    /// Bounds the registrations, since the C library never frees one.
    const MAX_HANDLERS: usize = 1 << 16;
    static HANDLERS: AtomicUsize = AtomicUsize::new(0);

    if HANDLERS.fetch_add(1, SeqCst) < MAX_HANDLERS {
        // SAFETY: the handler does not unwind, and the C library runs it before this code is
        // unloaded.
        unsafe { libc::atexit(handler) };
    }
}

/// Does nothing, because Windows ends all other threads before it unloads libraries.
#[cfg(not(unix))]
fn register() {}

#[cfg_attr(not(unix), expect(dead_code))]
extern "C" fn handler() {
    let exit = shared();
    let has_run = exit.has_begun.swap(true, SeqCst);
    if has_run {
        return;
    }
    if let Some(step) = FIRST_STEP.get() {
        // A panic must not unwind into C, and the panic hook has already printed the message.
        _ = std::panic::catch_unwind(step);
    }
    exit.wait_until_idle();
}

impl ExitCoordinator {
    /// Waits until all devices are drained and no other thread is busy, or until the timeout.
    fn wait_until_idle(&'static self) {
        let mut state = self.state.lock();
        let devices: Vec<Arc<dyn Drain>> = state.devices.iter().filter_map(Weak::upgrade).collect();
        if !devices.is_empty() {
            // A wait for a device has no timeout, so it runs on another thread.
            let drain = move || {
                for device in devices {
                    device.drain();
                }
                self.state.lock().is_draining = false;
                self.has_changed.notify_all();
            };
            let thread = std::thread::Builder::new().name("petrary-exit".into()).spawn(drain);
            state.is_draining = thread.is_ok();
        }
        // A waker may call `exit` on one of Petrary's own threads, which must not wait for itself.
        let own_guards = OWN_GUARDS.get();
        let must_wait = |state: &mut ExitState| state.is_draining || state.busy_guards > own_guards;
        self.has_changed.wait_while_for(&mut state, must_wait, TIMEOUT);
    }
}
