//! Times the dispatches from which the runtime learns what code suits a kernel.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Adds up the times of the dispatches that hold it. Only `cpu` uses it.
#[derive(Default)]
pub struct Stopwatch {
    submitted: AtomicU64,
    ended: AtomicU64,
    /// Rises by two for each long dispatch, and falls by one for each short one.
    streak: AtomicU64,
    nanoseconds: AtomicU64,
}

/// The dispatches that a [`Stopwatch`] has timed.
#[derive(Clone, Copy)]
pub struct StopwatchReading {
    /// Whether several of the latest dispatches have been long. One alone is no evidence, since its
    /// thread may have been interrupted.
    pub are_long: bool,
    pub total: Duration,
    /// Whether any dispatch has been submitted, and all have ended.
    pub is_complete: bool,
}

impl Stopwatch {
    /// A time that is more than the cost of starting a dispatch.
    const LONG: Duration = Duration::from_micros(50);
    /// The streak of two long dispatches in a row.
    const LONG_STREAK: u64 = 4;

    pub fn note_submitted(&self) {
        self.submitted.fetch_add(1, Ordering::Relaxed);
    }

    pub fn note_ended(&self, time: Duration) {
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
        self.streak.update(Ordering::Relaxed, Ordering::Relaxed, |streak| {
            if time >= Self::LONG { streak + 2 } else { streak.saturating_sub(1) }
        });
        self.ended.fetch_add(1, Ordering::Release);
    }

    pub fn read(&self) -> StopwatchReading {
        let dispatches = self.ended.load(Ordering::Acquire);
        StopwatchReading {
            are_long: self.streak.load(Ordering::Relaxed) >= Self::LONG_STREAK,
            total: Duration::from_nanos(self.nanoseconds.load(Ordering::Relaxed)),
            is_complete: dispatches > 0 && dispatches == self.submitted.load(Ordering::Relaxed),
        }
    }
}
