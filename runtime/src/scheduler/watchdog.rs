//! Stops the clock of a launch on `cpu` that has run past its time limit. The kernel sees that,
//! reports it and returns.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use petrary_drivers::fork::PerProcess;
use petrary_drivers::sync::Mutex;
use petrary_target::fault::{CLOCK_OFFSET, ClockState};

use super::scratch::Piece;
use crate::error::{Error, Result};

const TICK: Duration = Duration::from_millis(10);

fn watched() -> &'static Mutex<State> {
    static WATCHED: PerProcess<Mutex<State>> = PerProcess::new();
    WATCHED.get_or_init(Mutex::default)
}

#[derive(Default)]
struct State {
    launches: Vec<Launch>,
    has_thread: bool,
}

struct Launch {
    clock: usize,
    limit: Duration,
    /// When it was first seen to run.
    start: Option<Instant>,
    is_up: Arc<AtomicBool>,
}

/// The launch is watched until this is dropped.
pub struct Watch {
    clock: usize,
    /// Tells the driver to leave out the groups that remain.
    pub is_up: Arc<AtomicBool>,
    _record: Piece,
}

impl Watch {
    /// # Safety
    /// The piece is a fault record in the host's own memory.
    pub unsafe fn new(record: &Piece, limit: Duration) -> Result<Self> {
        let clock = (record.memory.address().expect("the host's memory has one") + record.offset)
            as usize
            + CLOCK_OFFSET;
        let mut state = watched().lock();
        if !state.has_thread {
            let thread = std::thread::Builder::new().name("petrary-clock".into()).spawn(watch);
            thread.map_err(|error| Error::Driver {
                message: format!("cannot start a thread: {error}"),
            })?;
            state.has_thread = true;
        }
        let is_up = Arc::<AtomicBool>::default();
        state.launches.push(Launch { clock, limit, start: None, is_up: is_up.clone() });
        Ok(Self { clock, is_up, _record: record.clone() })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        watched().lock().launches.retain(|launch| launch.clock != self.clock);
    }
}

fn watch() {
    loop {
        std::thread::sleep(TICK);
        let mut state = watched().lock();
        if state.launches.is_empty() {
            return state.has_thread = false;
        }
        for Launch { clock, limit, start, is_up } in &mut state.launches {
            // SAFETY: a `Watch` keeps the aligned word alive while it is listed, and only the
            // kernel uses it meanwhile.
            let clock =
                unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(*clock)) };
            if clock.load(Relaxed) == ClockState::Running as u32
                && start.get_or_insert_with(Instant::now).elapsed() >= *limit
            {
                clock.store(ClockState::Stopped as u32, Relaxed);
                is_up.store(true, Release);
            }
        }
    }
}
