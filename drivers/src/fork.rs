//! Keeps shared state usable across `fork()`. A child has its parent's memory, but only the thread
//! that forked: a lock that another thread held stays locked, and another thread's work never ends.
//!
//! So state that threads share is either a [`PerProcess`], which a child makes anew, or is used
//! only under [`block_forks`], so that no fork finds it in use.

use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use crate::sync::{Mutex, MutexGuard};

/// How many forks lie between the first process and this one.
static GENERATION: AtomicU32 = AtomicU32::new(0);
static FORK_LOCK: Mutex<()> = Mutex::new(());

/// Identifies the process in which something was made. The default is the current process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    #[inline]
    pub fn current() -> Self {
        register_handlers();
        Self(GENERATION.load(Relaxed))
    }

    /// Whether the current process was forked from this one, directly or not.
    #[inline]
    pub fn is_ancestor(self) -> bool {
        self.0 != GENERATION.load(Relaxed)
    }
}

impl Default for Process {
    fn default() -> Self {
        Self::current()
    }
}

/// Makes `fork()` and every other caller wait until the guard is dropped. Hold it only for short
/// work that runs no user's or vendor's code.
pub fn block_forks() -> MutexGuard<'static, ()> {
    register_handlers();
    FORK_LOCK.lock()
}

#[cfg(unix)]
#[inline]
fn register_handlers() {
    use std::cell::Cell;
    use std::mem::ManuallyDrop;

    type HeldLock = ManuallyDrop<MutexGuard<'static, ()>>;
    thread_local! {
        /// The guard of the thread that is forking. It has no destructor, so that a thread can
        /// still fork while it ends.
        static HELD: Cell<Option<HeldLock>> = const { Cell::new(None) };
    }
    extern "C" fn lock() {
        HELD.set(Some(ManuallyDrop::new(FORK_LOCK.lock())));
    }
    extern "C" fn unlock() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
    extern "C" fn start_child() {
        GENERATION.fetch_add(1, Relaxed);
        unlock();
    }

    static REGISTERED: std::sync::Once = std::sync::Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the handlers take no arguments, do not unwind, and last as long as this library.
        unsafe { libc::pthread_atfork(Some(lock), Some(unlock), Some(start_child)) };
    });
}

#[cfg(not(unix))]
fn register_handlers() {}

/// A `OnceLock` that is empty again in a forked child. The parent's value is neither used nor
/// dropped there.
pub struct PerProcess<T> {
    /// Null, or a leaked box. Only a box that the current process made is ever freed.
    newest: AtomicPtr<ProcessCell<T>>,
    owns: PhantomData<OnceLock<T>>,
}

struct ProcessCell<T> {
    process: Process,
    value: OnceLock<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self { newest: AtomicPtr::new(std::ptr::null_mut()), owns: PhantomData }
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.own_cell().ok()?.get()
    }

    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.cell().get_or_init(make)
    }

    pub fn set(&self, value: T) -> Result<(), T> {
        self.cell().set(value)
    }

    /// Returns the current process's cell, or else the pointer that a new cell must replace.
    #[inline]
    fn own_cell(&self) -> Result<&OnceLock<T>, *mut ProcessCell<T>> {
        let newest = self.newest.load(Acquire);
        // SAFETY: a slot that has been published lives at least as long as `self`.
        match unsafe { newest.as_ref() } {
            Some(slot) if !slot.process.is_ancestor() => Ok(&slot.value),
            _ => Err(newest),
        }
    }

    #[inline]
    fn cell(&self) -> &OnceLock<T> {
        loop {
            match self.own_cell() {
                Ok(cell) => return cell,
                Err(outdated) => self.replace(outdated),
            }
        }
    }

    #[cold]
    fn replace(&self, outdated: *mut ProcessCell<T>) {
        let fresh = Box::into_raw(Box::new(ProcessCell {
            process: Process::current(),
            value: OnceLock::new(),
        }));
        let exchange = self.newest.compare_exchange(outdated, fresh, AcqRel, Acquire);
        if exchange.is_err() {
            // SAFETY: another thread came first, so this box was never published.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.own_cell().is_ok() {
            // SAFETY: the slot came from a box, and nothing borrows from `self` any more.
            drop(unsafe { Box::from_raw(*self.newest.get_mut()) });
        }
    }
}
