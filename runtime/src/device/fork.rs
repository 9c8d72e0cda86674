//! Which devices a forked child can open. `cpu` starts afresh in any child. A vendor's driver keeps
//! threads and kernel objects that a child does not get, so one that the parent has loaded is
//! refused, unless it can be started again.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use petrary_drivers::fork::{PerProcess, Process};

use crate::error::Error;

/// The threads that are inside a vendor's driver to list or open its devices.
static CALLS: AtomicUsize = AtomicUsize::new(0);
/// Once a driver has had a kernel, or has begun to close, threads may be inside it at any time.
static HAS_BEEN_USED: AtomicBool = AtomicBool::new(false);
static WAS_IDLE_AT_FORK: PerProcess<bool> = PerProcess::new();

/// Lists or opens a vendor's devices.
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

/// Whether no thread can have held a lock of a vendor's driver when this process was forked. The
/// answer is fixed before the process changes the counts itself.
pub(super) fn were_vendors_idle() -> bool {
    *WAS_IDLE_AT_FORK.get_or_init(|| CALLS.load(SeqCst) == 0 && !HAS_BEEN_USED.load(SeqCst))
}

/// Fails for what an ancestor of this process made on a device, or loaded of a driver.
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
