//! Brings Petrary to rest when the process exits with devices still open.
//!
//! Vendors' libraries take themselves apart in exit handlers, while all other threads still run. A
//! thread that is inside such a library then crashes the process. So our handler runs first, and
//! waits for devices' work and for our threads.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use petrary_drivers::fork::PerProcess;
use petrary_drivers::sync::{Condvar, Mutex};

/// How long the exit waits, since a kernel may never end.
const PATIENCE: Duration = Duration::from_secs(10);

static FIRST_STEP: OnceLock<fn()> = OnceLock::new();

thread_local! {
    /// How many [`Busy`] guards this thread has.
    static OWN_GUARDS: Cell<usize> = const { Cell::new(0) };
}

/// A device whose work runs in a vendor's library.
pub(crate) trait Drain: Send + Sync {
    /// Waits for all work that can end without the program's help.
    fn drain(&self);
}

#[derive(Default)]
struct Exit {
    has_begun: AtomicBool,
    state: Mutex<State>,
    has_changed: Condvar,
}

#[derive(Default)]
struct State {
    devices: Vec<Weak<dyn Drain>>,
    busy_guards: usize,
    is_draining: bool,
}

fn shared() -> &'static Exit {
    static EXIT: PerProcess<Exit> = PerProcess::new();
    EXIT.get_or_init(Exit::default)
}

/// Held by one of our threads while it may call a vendor's library. The exit waits until it is
/// dropped.
pub(crate) struct Busy(&'static Exit);

impl Busy {
    pub fn new() -> Self {
        let exit = shared();
        exit.state.lock().busy_guards += 1;
        OWN_GUARDS.set(OWN_GUARDS.get() + 1);
        Self(exit)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        OWN_GUARDS.set(OWN_GUARDS.get() - 1);
        self.0.state.lock().busy_guards -= 1;
        self.0.has_changed.notify_all();
    }
}

/// Whether the process is exiting. A thread that asks under a [`Busy`] guard and hears no is waited
/// for.
pub(crate) fn has_begun() -> bool {
    shared().has_begun.load(SeqCst)
}

/// Has the exit wait for a device's work, if the device is still open then.
pub(crate) fn add_device(device: Weak<dyn Drain>) {
    prepare();
    let mut state = shared().state.lock();
    state.devices.retain(|known| known.strong_count() > 0);
    state.devices.push(device);
}

/// Sets what the exit does before it waits. Only the first call counts.
pub fn set_first_step(step: fn()) {
    _ = FIRST_STEP.set(step);
}

/// Puts our handler in front of the vendors', should this thread be the one that exits.
#[inline]
pub fn prepare() {
    /// The last handler to be registered runs first, and vendors' compilers register theirs as they
    /// go. A thread's variables end before any handler runs, so the thread that calls `exit` can
    /// still put ours in front.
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

    /// Each handler takes memory for good.
    const MAX_HANDLERS: usize = 1 << 16;
    static HANDLERS: AtomicUsize = AtomicUsize::new(0);

    if HANDLERS.fetch_add(1, SeqCst) < MAX_HANDLERS {
        // SAFETY: the handler does not unwind, and the C library runs it before this code is
        // unloaded.
        unsafe { libc::atexit(handler) };
    }
}

/// Windows ends all other threads before it takes libraries apart.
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
        // No panic may reach C, and one has printed its message.
        _ = std::panic::catch_unwind(step);
    }
    exit.wait_for_rest();
}

impl Exit {
    fn wait_for_rest(&'static self) {
        let mut state = self.state.lock();
        let devices: Vec<Arc<dyn Drain>> = state.devices.iter().filter_map(Weak::upgrade).collect();
        if !devices.is_empty() {
            // A wait for a device has no time limit, so another thread does it.
            let drain = move || {
                for device in devices {
                    device.drain();
                }
                self.state.lock().is_draining = false;
                self.has_changed.notify_all();
            };
            state.is_draining =
                std::thread::Builder::new().name("petrary-exit".into()).spawn(drain).is_ok();
        }
        // A waker may call `exit` on one of our own threads.
        let own_guards = OWN_GUARDS.get();
        let must_wait = |state: &mut State| state.is_draining || state.busy_guards > own_guards;
        self.has_changed.wait_while_for(&mut state, must_wait, PATIENCE);
    }
}
