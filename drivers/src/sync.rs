//! The standard library's mutex and condition variable, without poisoning, and with a back-off.
//!
//! `parking_lot` has the same interface, but keeps every sleeping thread in one table for the whole
//! process. A forked child inherits that table without the threads, and then hangs on locks that it
//! has made itself.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{PoisonError, TryLockError};
use std::time::{Duration, Instant};

use crossbeam_utils::Backoff;

const IS_LOCKED: &str = "a guard is empty only while it is lent to a wait";

#[derive(Debug, Default)]
pub struct Mutex<T>(std::sync::Mutex<T>);

pub struct MutexGuard<'a, T> {
    mutex: &'a Mutex<T>,
    inner: Option<std::sync::MutexGuard<'a, T>>,
}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let inner = self.try_lock().unwrap_or_else(|| self.lock_contended());
        MutexGuard { mutex: self, inner: Some(inner) }
    }

    #[inline]
    fn try_lock(&self) -> Option<std::sync::MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Spins and yields before it blocks. The standard mutex blocks after a brief spin, which slows
    /// launches in a row.
    #[cold]
    fn lock_contended(&self) -> std::sync::MutexGuard<'_, T> {
        let backoff = Backoff::new();
        while !backoff.is_completed() {
            backoff.snooze();
            if let Some(guard) = self.try_lock() {
                return guard;
            }
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T> MutexGuard<'_, T> {
    /// Unlocks the mutex while `work` runs.
    pub fn unlocked<R>(guard: &mut Self, work: impl FnOnce() -> R) -> R {
        guard.inner = None;
        let result = work();
        *guard = guard.mutex.lock();
        result
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.inner.as_ref().expect(IS_LOCKED)
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.inner.as_mut().expect(IS_LOCKED)
    }
}

/// A wait may end with no notification, so its condition must be tested again.
#[derive(Debug, Default)]
pub struct Condvar {
    inner: std::sync::Condvar,
    /// Most notifications find no waiter, and this count spares them a system call. It changes
    /// under the mutex.
    waiters: AtomicUsize,
    /// A lower bound on the number of waiters that have been notified already.
    woken: AtomicUsize,
}

impl Condvar {
    pub const fn new() -> Self {
        Self {
            inner: std::sync::Condvar::new(),
            waiters: AtomicUsize::new(0),
            woken: AtomicUsize::new(0),
        }
    }

    /// Wakes a thread that has not been woken yet, and returns whether there was one. The mutex
    /// must be locked.
    pub fn notify_one_locked(&self) -> bool {
        let has_sleeper = self.waiters.load(Relaxed) > self.woken.load(Relaxed);
        if has_sleeper {
            self.woken.fetch_add(1, Relaxed);
            self.inner.notify_one();
        }
        has_sleeper
    }

    fn end_wait(&self) {
        self.waiters.fetch_sub(1, Relaxed);
        self.woken.store(self.woken.load(Relaxed).saturating_sub(1), Relaxed);
    }

    #[inline]
    pub fn notify_all(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.inner.notify_all();
        }
    }

    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        let locked = guard.inner.take().expect(IS_LOCKED);
        self.waiters.fetch_add(1, Relaxed);
        guard.inner = Some(self.inner.wait(locked).unwrap_or_else(PoisonError::into_inner));
        self.end_wait();
    }

    pub fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, limit: Duration) {
        let locked = guard.inner.take().expect(IS_LOCKED);
        self.waiters.fetch_add(1, Relaxed);
        guard.inner =
            Some(self.inner.wait_timeout(locked, limit).unwrap_or_else(PoisonError::into_inner).0);
        self.end_wait();
    }

    pub fn wait_while<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut must_wait: impl FnMut(&mut T) -> bool,
    ) {
        while must_wait(guard) {
            self.wait(guard);
        }
    }

    pub fn wait_while_for<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut must_wait: impl FnMut(&mut T) -> bool,
        limit: Duration,
    ) {
        let start = Instant::now();
        while must_wait(guard) && start.elapsed() < limit {
            self.wait_for(guard, limit.saturating_sub(start.elapsed()));
        }
    }
}
