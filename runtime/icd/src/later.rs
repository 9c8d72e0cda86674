//! Work that happens after a call has returned: our own steps on the host, and the program's
//! destructor callbacks.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Wake, Waker};

use opencl_sys::CL_INVALID_VALUE;
use petrary::Event;
use petrary::sync::Mutex;

use crate::Result;
use crate::c::{ClId, UserData};

type DeferredJob = Box<dyn FnOnce() + Send>;

/// A waker that runs a job when it is first woken.
struct RunOnWake(Mutex<Option<DeferredJob>>);

impl Wake for RunOnWake {
    fn wake(self: Arc<Self>) {
        let job = self.0.lock().take();
        if let Some(job) = job {
            job();
        }
    }
}

/// Runs a short step of ours when the event is done, on the thread that first finds it done.
pub fn when_done(event: &Event, step: impl FnOnce() + Send + 'static) {
    let waker = Waker::from(Arc::new(RunOnWake(Mutex::new(Some(Box::new(step))))));
    let poll = Pin::new(&mut event.clone()).poll(&mut task::Context::from_waker(&waker));
    if poll.is_ready() {
        waker.wake();
    }
}

/// Runs a step after `earlier`, and returns an event for it. If `earlier` fails, the step is left
/// out and the event fails.
pub fn step_after(earlier: &Event, step: impl FnOnce() + Send + 'static) -> Event {
    let signal = petrary::Signal::new();
    let outcome = earlier.clone();
    let event = signal.event().clone();
    when_done(earlier, move || {
        if outcome.wait().is_ok() {
            step();
            signal.complete();
        }
    });
    event
}

pub type Destructor<T> = extern "C-unwind" fn(ClId<T>, UserData);

pub struct Destructors<T>(Mutex<Vec<(Destructor<T>, UserData)>>);

impl<T> Default for Destructors<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Destructors<T> {
    pub fn add(&self, callback: Option<Destructor<T>>, data: UserData) -> Result {
        self.0.lock().push((callback.ok_or(CL_INVALID_VALUE)?, data));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Calls the destructors, the last that was added first.
    pub fn call(&self, id: ClId<T>) {
        let all = std::mem::take(&mut *self.0.lock());
        for (callback, data) in all.into_iter().rev() {
            callback(id, data);
        }
    }
}
