//! Events and signals: the user's view of a command.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::scheduler::CommandNode;
use crate::trace::Times;

/// The handle of a command that has been started. Dropping the event does not stop the command.
///
/// An event is also a future, which works with any executor, and yields the result of
/// [`Event::wait`].
#[derive(Clone)]
pub struct Event {
    pub(crate) node: Arc<CommandNode>,
    /// Keeps the device open. A signal has no device.
    device: Option<Device>,
}

impl Event {
    pub(crate) fn new(device: &Device, node: Arc<CommandNode>) -> Self {
        Self { node, device: Some(device.clone()) }
    }

    /// Waits for the command. Returns its error, or the error of a command that it depends on.
    pub fn wait(&self) -> Result<()> {
        self.node.wait();
        self.node.result()
    }

    /// Like [`Event::wait`], but gives up if the command waits for a [`Signal`], and reports no
    /// error. The OpenCL library uses it. It is no part of the interface.
    #[doc(hidden)]
    pub fn wait_unless_signalled(&self) {
        self.node.wait_unless_signalled();
    }

    /// Returns whether the command has finished, so that [`Event::wait`] would not block.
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
        let state = if self.node.is_finished() { "done" } else { "pending" };
        write!(f, "Event({state} on {})", self.device.as_ref().map_or("the host", Device::id))
    }
}

/// An event that the host completes, like OpenCL's user event. Commands can [wait
/// for](crate::Queue::after) it. Dropping the signal without completing it cancels those commands.
#[derive(Debug)]
pub struct Signal(Event);

impl Signal {
    /// Creates a signal that is not complete.
    pub fn new() -> Self {
        Self(Event { node: CommandNode::signal(), device: None })
    }

    /// Returns the event for commands to wait for.
    pub fn event(&self) -> &Event {
        &self.0
    }

    /// Completes the signal, which lets the waiting commands run.
    pub fn complete(self) {
        self.0.node.finish_signal(None);
    }
}

impl Default for Signal {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        if !self.0.node.is_finished() {
            self.0.node.finish_signal(Some(Error::Cancelled {
                message: "a signal that the command waited for was dropped".into(),
            }));
        }
    }
}
