//! Decides which devices a forked child can open. `cpu` starts afresh in any child. A vendor's
//! driver keeps threads and kernel objects that a child does not inherit. So a driver that the
//! parent has loaded is refused, unless it can be restarted.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use petrary_drivers::fork::{PerProcess, Process};

use crate::error::{Error, Result};

/// The number of threads that are inside a vendor's driver to list or open its devices.
static CALLS: AtomicUsize = AtomicUsize::new(0);
/// Whether a driver has loaded a kernel or begun to close. From then on, threads may be inside it
/// at any time.
static HAS_BEEN_USED: AtomicBool = AtomicBool::new(false);
static WAS_IDLE_AT_FORK: PerProcess<bool> = PerProcess::new();

/// Runs a call that lists or opens a vendor's devices, and counts it while it runs.
pub(super) fn call_vendor<T>(call: impl FnOnce() -> T) -> T {
    were_vendors_idle();
    CALLS.fetch_add(1, SeqCst);
    let result = call();
    CALLS.fetch_sub(1, SeqCst);
    result
}

pub(crate) fn note_vendor_use() {
    were_vendors_idle();
    HAS_BEEN_USED.store(true, SeqCst);
}

/// Returns whether no thread can have held a lock of a vendor's driver when this process was
/// forked. The first call fixes the answer, so each function that changes the counts calls this
/// first.
pub(super) fn were_vendors_idle() -> bool {
    *WAS_IDLE_AT_FORK.get_or_init(|| CALLS.load(SeqCst) == 0 && !HAS_BEEN_USED.load(SeqCst))
}

/// Returns an error if an ancestor of this process created the object or loaded the driver.
pub(crate) fn check(made_in: Process, device: &str) -> Result<(), Error> {
    if made_in.is_ancestor() { Err(refusal(device)) } else { Ok(()) }
}

pub(crate) fn refusal(device: &str) -> Error {
    Error::DeviceLost {
        message: format!(
            "{device} does not survive fork(), and the parent process had loaded its driver; use \
             `cpu` in the child, fork before looking for devices, or start the child with exec \
             (`spawn` in Python)"
        ),
    }
}
