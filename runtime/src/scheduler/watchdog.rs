//! Enforces time limits on `cpu`. A thread stops the clock word of a launch that has run too long.
//! The kernel sees that, reports a fault and returns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use petrary_drivers::fork::PerProcess;
use petrary_drivers::sync::Mutex;
use petrary_target::fault::{CLOCK_OFFSET, ClockState};

use super::scratch::ScratchSlice;
use crate::error::{Error, Result};

const TICK: Duration = Duration::from_millis(10);

fn watched() -> &'static Mutex<WatchdogState> {
    static WATCHED: PerProcess<Mutex<WatchdogState>> = PerProcess::new();
    WATCHED.get_or_init(Mutex::default)
}

#[derive(Default)]
struct WatchdogState {
    launches: Vec<TimedLaunch>,
    has_thread: bool,
}

struct TimedLaunch {
    /// The address of the clock word in the launch's fault record.
    clock: usize,
    limit: Duration,
    /// When the watchdog first saw the launch running.
    start: Option<Instant>,
    has_expired: Arc<AtomicBool>,
}

/// Keeps a launch under the watchdog until it is dropped.
pub struct TimeLimitGuard {
    clock: usize,
    /// Tells the driver to skip the remaining groups.
    pub has_expired: Arc<AtomicBool>,
    _record: ScratchSlice,
}

impl TimeLimitGuard {
    /// # Safety
    /// The slice is a fault record in the host's own memory.
    pub unsafe fn new(record: &ScratchSlice, limit: Duration) -> Result<Self> {
        let address = record.memory.address().expect("the host's memory has one");
        let clock = (address + record.offset) as usize + CLOCK_OFFSET;
        let mut state = watched().lock();
        if !state.has_thread {
            let thread = std::thread::Builder::new().name("petrary-clock".into()).spawn(watch);
            thread.map_err(|error| Error::Driver {
                message: format!("cannot start a thread: {error}"),
            })?;
            state.has_thread = true;
        }
        let has_expired = Arc::<AtomicBool>::default();
        state.launches.push(TimedLaunch {
            clock,
            limit,
            start: None,
            has_expired: has_expired.clone(),
        });
        Ok(Self { clock, has_expired, _record: record.clone() })
    }
}

impl Drop for TimeLimitGuard {
    fn drop(&mut self) {
        watched().lock().launches.retain(|launch| launch.clock != self.clock);
    }
}

fn watch() {
    loop {
        std::thread::sleep(TICK);
        let mut state = watched().lock();
        if state.launches.is_empty() {
            state.has_thread = false;
            return;
        }
        for TimedLaunch { clock, limit, start, has_expired } in &mut state.launches {
            // SAFETY: a `TimeLimitGuard` keeps the aligned word alive while it is listed, and only
            // the kernel uses it meanwhile.
            let clock =
                unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(*clock)) };
            if clock.load(Relaxed) != ClockState::Running as u32 {
                continue;
            }
            let start = start.get_or_insert_with(Instant::now);
            if start.elapsed() >= *limit {
                clock.store(ClockState::Stopped as u32, Relaxed);
                has_expired.store(true, Release);
            }
        }
    }
}
