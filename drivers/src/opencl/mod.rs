//! The `opencl` driver, for OpenCL 1.2 and later. The loader is opened at run time.
//!
//! - A kernel's parameters are its bindings, then the argument block as a struct unless it is empty, then a `local`
//!   pointer if the shape has dynamic local memory.
//! - All work goes to one in-order queue, and a fence is the event of a submission's last command. The copies behind
//!   [`Memory::read`] and [`Memory::write`] use that queue too, and so wait for earlier work: OpenCL leaves it undefined
//!   to change a buffer through one queue while another uses any part of it.

mod adapter;
mod kernel;
mod memory;

use std::ptr::null;
use std::sync::Arc;

use opencl3::command_queue::{CommandQueue, enqueue_copy_buffer, enqueue_fill_buffer};
use opencl3::context::Context;
use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError};
use opencl3::event::{CL_COMPLETE, Event};

use adapter::OpenClAdapter;
pub(crate) use adapter::discover;
use kernel::Entry;
use memory::Buffer;

use crate::markers::{Marker, Markers};
use crate::{Code, Command, Device, Error, Fence, Loaded, Memory, Placement, Result, own};

/// What memory and kernels need of their device.
struct Shared {
    queue: CommandQueue,
    context: Context,
    build_options: &'static str,
    allocation_bytes: u64,
}

struct OpenClDevice {
    markers: Markers<Event>,
    shared: Arc<Shared>,
}

impl OpenClDevice {
    fn new(OpenClAdapter { device, build_options, info }: &OpenClAdapter) -> Result<Self> {
        let context = Context::from_device(device).map_err(failed("clCreateContext"))?;
        let queue = CommandQueue::create_default(&context, 0).map_err(failed("clCreateCommandQueue"))?;
        let shared = Shared { queue, context, build_options, allocation_bytes: info.limits.allocation_bytes };
        Ok(Self { markers: Markers::new(), shared: Arc::new(shared) })
    }

    /// # Safety
    /// As for [`Device::submit`].
    unsafe fn enqueue(&self, command: &Command<'_>) -> Result<Event> {
        let queue = self.shared.queue.get();
        let buffer = |memory: &dyn Memory| own::<Buffer>(memory).handle();
        // SAFETY: the caller vouches for the objects and the ranges. The pattern of a fill is copied at once.
        unsafe {
            match *command {
                Command::Dispatch(ref dispatch) => own::<Entry>(dispatch.kernel).launch(&self.shared, dispatch),
                Command::Copy { from, from_offset, to, to_offset, bytes } => {
                    let [from_offset, to_offset, bytes] = [from_offset, to_offset, bytes].map(|it| it as usize);
                    let event =
                        enqueue_copy_buffer(queue, buffer(from), buffer(to), from_offset, to_offset, bytes, 0, null());
                    event.map(Event::new).map_err(failed("clEnqueueCopyBuffer"))
                }
                Command::Fill { memory, offset, bytes, word } => {
                    let (pattern, offset, bytes) = ((&raw const word).cast(), offset as usize, bytes as usize);
                    let event = enqueue_fill_buffer(queue, buffer(memory), pattern, 4, offset, bytes, 0, null());
                    event.map(Event::new).map_err(failed("clEnqueueFillBuffer"))
                }
            }
        }
    }
}

impl Device for OpenClDevice {
    fn allocate(&self, bytes: u64, placement: Placement) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(Buffer::new(&self.shared, bytes, placement)?))
    }

    unsafe fn load(&self, code: &Code<'_>) -> Result<Loaded> {
        // SAFETY: the caller vouches for the code.
        unsafe { kernel::load(&self.shared, code) }
    }

    unsafe fn submit(&self, commands: &[Command<'_>]) -> Result<Fence> {
        let queue = &self.shared.queue;
        // SAFETY: the caller vouches for the commands, and the marker names no events.
        let start = || unsafe {
            let last = commands.iter().try_fold(None, |_, command| self.enqueue(command).map(Some))?;
            let last = last.map_or_else(|| queue.enqueue_marker_with_wait_list(&[]), Ok);
            let last = last.map_err(failed("clEnqueueMarkerWithWaitList"))?;
            queue.flush().map_err(failed("clFlush"))?;
            Ok(Arc::new(last))
        };
        // After a failure no fence guards the commands that did start.
        self.markers.submit(|_| start().inspect_err(|_| _ = queue.finish()))
    }

    fn completed(&self) -> Result<Fence> {
        self.markers.completed()
    }

    fn wait(&self, fence: Fence) -> Result<()> {
        self.markers.wait(fence)
    }
}

impl Marker for Event {
    fn is_reached(&self) -> Result<bool> {
        match self.command_execution_status().map_err(failed("clGetEventInfo"))?.0 {
            error @ ..0 => Err(Error::Lost(format!("a command ended with {}", ClError(error)))),
            status => Ok(status == CL_COMPLETE),
        }
    }

    fn wait(&self) -> Result<()> {
        // The event's status says more than the wait's.
        Event::wait(self).or_else(|error| self.is_reached().and(Err(failed("clWaitForEvents")(error))))
    }
}

/// For `map_err`: says which call failed, and why.
fn failed<E: Into<ClError>>(call: &'static str) -> impl Fn(E) -> Error {
    move |error| {
        let error = error.into();
        let reason = format!("{call} failed with {error}");
        match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => Error::OutOfMemory(reason),
            _ => Error::Failed(reason),
        }
    }
}
