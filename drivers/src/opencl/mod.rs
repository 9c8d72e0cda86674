//! The `opencl` driver, for OpenCL 1.2 and later. The loader is opened at run time.
//!
//! - A kernel's parameters are its bindings, then the argument block as a struct unless it is
//!   empty, then a `local` pointer if the shape has dynamic local memory.
//! - Defining the macro `_any_group_size` removes a kernel's required group size.
//! - A kernel learns its group's shape only from `get_local_id` and `get_local_size`.
//! - A stream is an in-order queue, and a fence is the event of a submission's last command. The
//!   copies for [`DeviceMemory::read`] and [`DeviceMemory::write`] have a queue of their own.
//!
//! `submit` enqueues each command on a queue, and `kernel.rs` calls `clEnqueueNDRangeKernel`.

mod adapter;
mod columns;
mod kernel;
mod memory;
mod vendors;

use std::ptr::null;
use std::sync::Arc;
use std::time::Duration;

use opencl3::command_queue::{
    CL_QUEUE_PROFILING_ENABLE, CommandQueue, enqueue_copy_buffer, enqueue_fill_buffer,
};
use opencl3::context::Context;
use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError};
use opencl3::event::{CL_COMPLETE, Event};

use adapter::OpenClAdapter;
pub(crate) use adapter::discover;
use kernel::OpenClKernel;
use memory::OpenClBuffer;

use crate::markers::{FenceMarker, FenceMarkers, markers_to_wait_for};
use crate::watchdog::WatchdogBatch;
use crate::{
    Command, DeviceMemory, DriverDevice, Error, KernelCode, LoadOutput, MAX_STREAMS, Placement,
    Result, StreamFence, Submission, Submitted, Timer, downcast,
};

/// The parts of a device that its buffers and kernels keep alive.
struct OpenClContext {
    transfers: CommandQueue,
    context: Context,
    build_options: &'static str,
    allocation_bytes: u64,
    is_pocl: bool,
}

struct OpenClDevice {
    streams: Vec<(CommandQueue, FenceMarkers<Event>)>,
    shared: Arc<OpenClContext>,
}

impl OpenClDevice {
    fn new(OpenClAdapter { device, build_options, is_pocl, info }: &OpenClAdapter) -> Result<Self> {
        let context = Context::from_device(device).map_err(failed("clCreateContext"))?;
        let queue = |flags| {
            CommandQueue::create_default(&context, flags).map_err(failed("clCreateCommandQueue"))
        };
        let stream = |_| Ok((queue(CL_QUEUE_PROFILING_ENABLE)?, FenceMarkers::new()));
        let streams = (0..MAX_STREAMS).map(stream).collect::<Result<_>>()?;
        let transfers = queue(0)?;
        let shared = OpenClContext {
            transfers,
            context,
            build_options,
            allocation_bytes: info.limits.allocation_bytes,
            is_pocl: *is_pocl,
        };
        Ok(Self { streams, shared: Arc::new(shared) })
    }
}

/// Puts one command on a queue, and adds its events to `events`.
///
/// # Safety
/// As for [`DriverDevice::submit`].
unsafe fn enqueue(
    queue: &CommandQueue,
    command: &Command,
    batch: &mut WatchdogBatch,
    events: &mut Events,
) -> Result<()> {
    let buffer = |memory: &Arc<dyn DeviceMemory>| downcast::<OpenClBuffer>(&**memory).handle();
    // SAFETY: the caller vouches for the objects and the ranges. The pattern of a fill is copied at
    // once.
    unsafe {
        match *command {
            Command::Copy { ref from, from_offset, ref to, to_offset, bytes } => {
                let [from_offset, to_offset, bytes] =
                    [from_offset, to_offset, bytes].map(|it| it as usize);
                let event = enqueue_copy_buffer(
                    queue.get(),
                    buffer(from),
                    buffer(to),
                    from_offset,
                    to_offset,
                    bytes,
                    0,
                    null(),
                );
                events.push(Arc::new(Event::new(event.map_err(failed("clEnqueueCopyBuffer"))?)));
            }
            Command::Fill { ref memory, offset, bytes, word } => {
                let pattern = (&raw const word).cast();
                let offset = offset as usize;
                let bytes = bytes as usize;
                let event = enqueue_fill_buffer(
                    queue.get(),
                    buffer(memory),
                    pattern,
                    4,
                    offset,
                    bytes,
                    0,
                    null(),
                );
                events.push(Arc::new(Event::new(event.map_err(failed("clEnqueueFillBuffer"))?)));
            }
            _ => {
                for dispatch in command.dispatches() {
                    let starts_batch = batch.add(std::slice::from_ref(dispatch));
                    if starts_batch {
                        queue.flush().map_err(failed("clFlush"))?;
                    }
                    events.push(Arc::new(
                        downcast::<OpenClKernel>(&*dispatch.kernel).launch(queue, dispatch)?,
                    ));
                }
            }
        }
    }
    Ok(())
}

/// The events of a submission's commands.
type Events = Vec<Arc<Event>>;

impl Timer for Events {
    fn elapsed(&self) -> Result<Duration> {
        let (Some(first), Some(last)) = (self.first(), self.last()) else {
            return Ok(Duration::ZERO);
        };
        let start = first.profiling_command_start().map_err(failed("clGetEventProfilingInfo"))?;
        let end = last.profiling_command_end().map_err(failed("clGetEventProfilingInfo"))?;
        Ok(Duration::from_nanos(end.saturating_sub(start)))
    }
}

impl DriverDevice for OpenClDevice {
    fn streams(&self) -> usize {
        self.streams.len()
    }

    fn allocate(&self, bytes: u64, placement: Placement) -> Result<Arc<dyn DeviceMemory>> {
        Ok(Arc::new(OpenClBuffer::new(&self.shared, bytes, placement)?))
    }

    unsafe fn load(&self, code: &KernelCode<'_>) -> Result<LoadOutput> {
        // SAFETY: the caller vouches for the code.
        unsafe { kernel::load(&self.shared, code) }
    }

    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let (queue, markers) = &self.streams[submission.stream];
        let mut events = Events::new();
        let awaited =
            markers_to_wait_for(self.streams.iter().map(|(_, markers)| markers), submission);
        // SAFETY: the caller vouches for the commands, and the events that are named are held.
        let mut start = || unsafe {
            if !awaited.is_empty() {
                let handles: Vec<_> = awaited.iter().map(|event| event.get()).collect();
                queue
                    .enqueue_barrier_with_wait_list(&handles)
                    .map_err(failed("clEnqueueBarrierWithWaitList"))?;
            }
            let mut batch = WatchdogBatch::default();
            for command in submission.commands {
                enqueue(queue, command, &mut batch, &mut events)?;
            }
            let last = match events.last() {
                Some(event) => event.clone(),
                None => {
                    let marker = queue.enqueue_marker_with_wait_list(&[]);
                    Arc::new(marker.map_err(failed("clEnqueueMarkerWithWaitList"))?)
                }
            };
            queue.flush().map_err(failed("clFlush"))?;
            Ok(last)
        };
        let fence = markers.submit(|_| {
            let last = start();
            if last.is_err() {
                // No fence guards the commands that did start, so they must end here.
                _ = queue.finish();
            }
            last
        })?;
        Ok(Submitted { fence, timer: submission.is_timed.then(|| Box::new(events) as _) })
    }

    fn completed(&self, stream: usize) -> Result<StreamFence> {
        self.streams[stream].1.completed()
    }

    fn wait(&self, stream: usize, fence: StreamFence) -> Result<()> {
        self.streams[stream].1.wait(fence)
    }
}

impl FenceMarker for Event {
    fn is_reached(&self) -> Result<bool> {
        match self.command_execution_status().map_err(failed("clGetEventInfo"))?.0 {
            error @ ..0 => Err(Error::Lost(format!("a command ended with {}", ClError(error)))),
            status => Ok(status == CL_COMPLETE),
        }
    }

    fn wait(&self) -> Result<()> {
        // If the wait fails, the event's status gives the better message.
        Event::wait(self)
            .or_else(|error| self.is_reached().and(Err(failed("clWaitForEvents")(error))))
    }
}

/// Returns a function for `map_err` that says which call failed, and why.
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
