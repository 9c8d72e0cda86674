//! How a command is getting on.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use petrary_drivers::Fence;

use crate::device::Device;
use crate::error::{Error, Result};

/// A command that has been started. Dropping the event does not stop it.
#[derive(Clone)]
pub struct Event {
    pub(crate) device: Device,
    pub(crate) progress: Arc<Progress>,
}

impl Event {
    /// Waits for the command. Returns its error, or that of a command which it depends on.
    pub fn wait(&self) -> Result<()> {
        self.device.stream()?.wait(self.progress.fence)?;
        self.progress.outcome()
    }

    /// Whether [`Event::wait`] would return at once.
    pub fn is_done(&self) -> bool {
        let is_settled = || self.progress.failure.get().is_some();
        is_settled() || self.device.stream().and_then(|stream| stream.poll()).is_err() || is_settled()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({} on {})", self.progress.fence, self.device.id())
    }
}

pub(crate) struct Progress {
    pub(super) fence: Fence,
    /// Set when the command has completed.
    failure: OnceLock<Option<Arc<Failure>>>,
}

/// Shared by the command that failed and all that depend on it.
pub(super) struct Failure {
    error: Error,
    is_reported: AtomicBool,
}

impl Progress {
    pub(super) fn new(fence: Fence) -> Arc<Self> {
        Arc::new(Self { fence, failure: OnceLock::new() })
    }

    /// Of a command that has nothing to do.
    pub fn done() -> Arc<Self> {
        Arc::new(Self { fence: 0, failure: OnceLock::from(None) })
    }

    pub(super) fn settle(&self, failure: Option<Arc<Failure>>) {
        _ = self.failure.set(failure);
    }

    pub(super) fn has_succeeded(&self) -> bool {
        matches!(self.failure.get(), Some(None))
    }

    pub(super) fn failure(&self) -> Option<Arc<Failure>> {
        self.failure.get().cloned().flatten()
    }

    /// For the user, once the command has completed.
    pub(super) fn outcome(&self) -> Result<()> {
        self.failure().map_or(Ok(()), |failure| Err(failure.report()))
    }
}

impl Failure {
    pub fn new(error: Error) -> Arc<Self> {
        Arc::new(Self { error, is_reported: AtomicBool::new(false) })
    }

    pub fn is_reported(&self) -> bool {
        self.is_reported.load(Relaxed)
    }

    pub fn report(&self) -> Error {
        self.is_reported.store(true, Relaxed);
        self.error.clone()
    }
}
