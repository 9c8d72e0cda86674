//! What users see of a command.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::node::{Failure, Node, Outcome};
use super::task::{self, Tasks};
use crate::device::Device;
use crate::error::{Error, Result};

/// A command that has been started. Dropping the event does not stop it.
///
/// It is also a future, which needs no particular executor, and gives what [`Event::wait`] would.
#[derive(Clone)]
pub struct Event {
    pub(crate) node: Arc<Node>,
    /// Kept open.
    device: Option<Device>,
}

/// When a command ran. Its duration is from the device's own clock, where that has one and the
/// command is one submission; its start is the earliest that the host knows to have been possible.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Times {
    /// When it began to run.
    pub started: Instant,
    /// When it was done.
    pub ended: Instant,
}

impl Times {
    /// How long it ran.
    pub fn duration(&self) -> Duration {
        self.ended - self.started
    }
}

impl Event {
    pub(crate) fn new(device: &Device, node: Arc<Node>) -> Self {
        Self { node, device: Some(device.clone()) }
    }

    /// Waits for the command. Returns its error, or that of a command which it depends on.
    pub fn wait(&self) -> Result<()> {
        self.node.wait();
        self.node.result()
    }

    /// Whether [`Event::wait`] would return at once.
    pub fn is_done(&self) -> bool {
        self.node.poll(None)
    }

    /// Waits for a command of a [timed](crate::Queue::timed) queue, and returns when it ran.
    pub fn times(&self) -> Result<Times> {
        self.wait()?;
        self.node.shown_times().ok_or_else(|| {
            Error::invalid("the command was not timed; start it through `queue.timed()`")
        })
    }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        if self.node.poll(Some(cx.waker())) {
            Poll::Ready(self.node.result())
        } else {
            Poll::Pending
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.node.is_settled() { "done" } else { "pending" };
        write!(f, "Event({state} on {})", self.device.as_ref().map_or("the host", Device::id))
    }
}

/// An event that the host completes, for commands to [wait for](crate::Queue::after). Dropping it
/// instead cancels them.
#[derive(Debug)]
pub struct Signal(Event);

impl Signal {
    /// One that has not been given.
    pub fn new() -> Self {
        Self(Event { node: Node::signal(), device: None })
    }

    /// What to wait for.
    pub fn event(&self) -> &Event {
        &self.0
    }

    /// Lets the commands that wait for it run.
    pub fn complete(self) {
        self.settle(None);
    }

    fn settle(&self, error: Option<Error>) {
        let mut released = Tasks::new();
        self.0.node.settle(
            Outcome { failure: error.map(Failure::new), ..Outcome::default() },
            None,
            &mut released,
        );
        task::advance(released);
    }
}

impl Default for Signal {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        if !self.0.node.is_settled() {
            self.settle(Some(Error::Cancelled {
                message: "a signal that the command waited for was dropped".into(),
            }));
        }
    }
}
