//! What happens after a call has returned: our own steps on the host, and the program's
//! destructors.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Wake, Waker};

use opencl_sys::CL_INVALID_VALUE;
use petrary::Event;
use petrary::sync::Mutex;

use crate::Result;
use crate::c::{Id, UserData};

type Job = Box<dyn FnOnce() + Send>;

struct Once(Mutex<Option<Job>>);

impl Wake for Once {
    fn wake(self: Arc<Self>) {
        let job = self.0.lock().take();
        job.into_iter().for_each(|job| job());
    }
}

/// Runs a short step of ours when the event is done, on the thread that finds it so.
pub fn when_done(event: &Event, step: impl FnOnce() + Send + 'static) {
    let waker = Waker::from(Arc::new(Once(Mutex::new(Some(Box::new(step))))));
    if Pin::new(&mut event.clone()).poll(&mut task::Context::from_waker(&waker)).is_ready() {
        waker.wake();
    }
}

/// An event that is done when a step has followed `earlier`. If that fails, the step is left out
/// and the event fails.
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

pub type Destructor<T> = extern "C-unwind" fn(Id<T>, UserData);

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

    /// The last comes first.
    pub fn call(&self, id: Id<T>) {
        let all = std::mem::take(&mut *self.0.lock());
        all.into_iter().rev().for_each(|(callback, data)| callback(id, data));
    }
}
