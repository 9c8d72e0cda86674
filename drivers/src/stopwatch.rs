//! Times the dispatches from which the runtime learns what code suits a kernel.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Adds up the times of the dispatches that hold it. Only `cpu` uses it.
#[derive(Default)]
pub struct Stopwatch {
    submitted: AtomicU64,
    ended: AtomicU64,
    long: AtomicU64,
    nanoseconds: AtomicU64,
}

/// The dispatches that a [`Stopwatch`] has timed.
#[derive(Clone, Copy)]
pub struct StopwatchReading {
    pub dispatches: u64,
    /// Those that took at least [`Stopwatch::LONG`].
    pub long_dispatches: u64,
    pub total: Duration,
    /// Whether any dispatch has been submitted, and all have ended.
    pub is_complete: bool,
}

impl Stopwatch {
    /// A time that is more than the cost of starting a dispatch.
    pub const LONG: Duration = Duration::from_micros(50);

    pub fn note_submitted(&self) {
        self.submitted.fetch_add(1, Ordering::Relaxed);
    }

    pub fn note_ended(&self, time: Duration) {
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
        self.long.fetch_add(u64::from(time >= Self::LONG), Ordering::Relaxed);
        self.ended.fetch_add(1, Ordering::Release);
    }

    pub fn read(&self) -> StopwatchReading {
        let dispatches = self.ended.load(Ordering::Acquire);
        StopwatchReading {
            dispatches,
            long_dispatches: self.long.load(Ordering::Relaxed),
            total: Duration::from_nanos(self.nanoseconds.load(Ordering::Relaxed)),
            is_complete: dispatches > 0 && dispatches == self.submitted.load(Ordering::Relaxed),
        }
    }
}
