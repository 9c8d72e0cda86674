//! Runs the program's callbacks. They run in turn on a thread of their own, where they may call
//! OpenCL since none of our locks is held.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use petrary::fork::{PerProcess, Process};
use petrary::sync::{Condvar, Mutex, MutexGuard};

use crate::later;

/// The longest wait for a callback, in places where OpenCL allows that callback to be waiting for
/// this very thread.
pub const PATIENCE: Duration = Duration::from_secs(2);

static RUNNER: PerProcess<CallbackRunner> = PerProcess::new();

thread_local! {
    static IS_CALLBACK_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// The queue of callbacks, and the thread that runs them.
#[derive(Default)]
struct CallbackRunner {
    state: Mutex<CallbackState>,
    has_changed: Condvar,
}

#[derive(Default)]
struct CallbackState {
    due: VecDeque<(Box<dyn FnOnce() + Send>, CallbackTicket)>,
    has_thread: bool,
    is_running: bool,
    /// Once the program exits, no further callback starts.
    is_stopped: bool,
}

/// Tells whether one callback has run.
#[derive(Clone, Default)]
pub struct CallbackTicket {
    has_run: Arc<AtomicBool>,
    made_in: Process,
}

impl CallbackTicket {
    /// Whether there is no need to wait for the callback. A parent's callbacks never run in its
    /// forked child.
    fn is_over(&self) -> bool {
        self.has_run.load(Relaxed) || self.made_in.is_ancestor()
    }
}

/// The callbacks of an event, a queue or a context that may not have run yet.
#[derive(Default)]
pub struct PendingCallbacks(Mutex<Vec<CallbackTicket>>);

impl PendingCallbacks {
    pub fn add(&self, ticket: CallbackTicket) {
        let mut tickets = self.0.lock();
        if tickets.len() == tickets.capacity() {
            tickets.retain(|ticket| !ticket.is_over());
            let kept = tickets.len();
            tickets.reserve(kept);
        }
        tickets.push(ticket);
    }

    pub fn tickets(&self) -> Vec<CallbackTicket> {
        let mut tickets = self.0.lock();
        tickets.retain(|ticket| !ticket.is_over());
        tickets.clone()
    }
}

/// Queues a callback.
pub fn call(callback: impl FnOnce() + Send + 'static) -> CallbackTicket {
    let ticket = CallbackTicket::default();
    crate::exit::prepare();
    runner().add(Box::new(callback), ticket.clone());
    ticket
}

/// Queues a callback once the event is done.
pub fn call_when_done(
    event: &petrary::Event,
    callback: impl FnOnce() + Send + 'static,
) -> CallbackTicket {
    let ticket = CallbackTicket::default();
    let own = ticket.clone();
    crate::exit::prepare();
    later::when_done(event, move || runner().add(Box::new(callback), own));
    ticket
}

/// Waits until these callbacks have run. A caller that is itself a callback does not wait, since
/// they would have to run after it.
pub fn wait_for(mut tickets: Vec<CallbackTicket>, limit: Duration) {
    if tickets.is_empty() || IS_CALLBACK_THREAD.get() {
        return;
    }
    let must_wait = |state: &mut CallbackState| {
        while tickets.last().is_some_and(CallbackTicket::is_over) {
            tickets.pop();
        }
        !tickets.is_empty() && !state.is_stopped
    };
    runner().has_changed.wait_while_for(&mut runner().state.lock(), must_wait, limit);
}

/// Waits for the callback that is running, and starts no other.
pub fn stop() {
    let mut state = runner().state.lock();
    state.is_stopped = true;
    runner().has_changed.notify_all();
    if !IS_CALLBACK_THREAD.get() {
        runner().has_changed.wait_while_for(&mut state, |state| state.is_running, PATIENCE);
    }
}

fn runner() -> &'static CallbackRunner {
    RUNNER.get_or_init(CallbackRunner::default)
}

impl CallbackRunner {
    fn add(&'static self, callback: Box<dyn FnOnce() + Send>, ticket: CallbackTicket) {
        let mut state = self.state.lock();
        // After the stop a callback is kept for ever, since dropping what it holds could call the
        // program's destructors.
        state.due.push_back((callback, ticket));
        if !state.has_thread && !state.is_stopped {
            let thread = std::thread::Builder::new().name("petrary-callbacks".into());
            thread.spawn(|| self.run()).expect("there is room for a thread");
            state.has_thread = true;
        }
        self.has_changed.notify_all();
    }

    fn run(&'static self) {
        IS_CALLBACK_THREAD.set(true);
        let mut state = self.state.lock();
        while !state.is_stopped {
            let Some((callback, ticket)) = state.due.pop_front() else {
                self.has_changed.wait(&mut state);
                continue;
            };
            state.is_running = true;
            MutexGuard::unlocked(&mut state, || {
                let guard = StopOnUnwind(self);
                callback();
                std::mem::forget(guard);
            });
            state.is_running = false;
            ticket.has_run.store(true, Relaxed);
            self.has_changed.notify_all();
        }
    }
}

/// Parks the thread for ever if a callback unwinds, since unwinding out of the thread would abort
/// the program. Python unwinds, with `pthread_exit`, any callback that comes while it shuts down,
/// which is before any `atexit` handler runs.
struct StopOnUnwind(&'static CallbackRunner);

impl Drop for StopOnUnwind {
    fn drop(&mut self) {
        eprintln!("petrary: a callback was ended before it returned, so no further one runs");
        let mut state = self.0.state.lock();
        state.is_stopped = true;
        state.is_running = false;
        drop(state);
        self.0.has_changed.notify_all();
        loop {
            std::thread::park();
        }
    }
}
