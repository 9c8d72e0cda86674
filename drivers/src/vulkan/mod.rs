//! The `vulkan` driver, for Vulkan 1.2 and later. The loader is opened at run time.
//!
//! - Kernels reach memory through buffer device addresses, so there are no descriptors. The argument block is the push
//!   constants.
//! - A pipeline is made for each group shape. Specialisation constants 0 to 2 are the group size, and 3 is the dynamic
//!   local memory in bytes.
//! - All work goes to one queue. Fences are the values of a timeline semaphore; the copies behind [`Memory::read`] and
//!   [`Memory::write`] count on a second one.

mod adapter;
mod context;
mod memory;
mod pipeline;
mod timeline;

use std::sync::Arc;

use ash::vk;

pub(crate) use adapter::discover;
use context::Context;
use memory::{Buffer, Heap};
use pipeline::Pipeline;
use timeline::Timeline;

use crate::{Code, Command, Device, Error, Fence, Loaded, Memory, Placement, Result, own};

struct VulkanDevice {
    context: Arc<Context>,
    heap: Arc<Heap>,
    timeline: Timeline,
}

impl VulkanDevice {
    fn new(context: Context) -> Result<Self> {
        let context = Arc::new(context);
        Ok(Self { heap: Arc::new(Heap::new(&context)?), timeline: Timeline::new(&context)?, context })
    }

    /// # Safety
    /// As for [`Device::submit`], and `to` is recording.
    unsafe fn record(&self, to: vk::CommandBuffer, command: &Command<'_>) {
        let device = &self.context.device;
        let buffer = |memory: &dyn Memory| own::<Buffer>(memory).handle();
        // SAFETY: the caller vouches for the objects and the ranges.
        unsafe {
            match *command {
                Command::Dispatch(ref dispatch) => own::<Pipeline>(dispatch.kernel).record(to, dispatch),
                Command::Copy { from, from_offset, to: target, to_offset, bytes } => {
                    let region = vk::BufferCopy { src_offset: from_offset, dst_offset: to_offset, size: bytes };
                    device.cmd_copy_buffer(to, buffer(from), buffer(target), &[region]);
                }
                Command::Fill { memory, offset, bytes, word } => {
                    device.cmd_fill_buffer(to, buffer(memory), offset, bytes, word);
                }
            }
        }
    }
}

impl Device for VulkanDevice {
    fn allocate(&self, bytes: u64, placement: Placement) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(Buffer::new(&self.heap, bytes, placement)?))
    }

    unsafe fn load(&self, code: &Code<'_>) -> Result<Loaded> {
        // SAFETY: the caller vouches for the code.
        unsafe { pipeline::load(&self.context, code) }
    }

    unsafe fn submit(&self, commands: &[Command<'_>]) -> Result<Fence> {
        // SAFETY: the caller vouches for the commands, and the timeline passes a buffer that is recording.
        unsafe { self.timeline.submit(commands, |to, command| self.record(to, command)) }
    }

    fn completed(&self) -> Result<Fence> {
        self.timeline.completed()
    }

    fn wait(&self, fence: Fence) -> Result<()> {
        self.timeline.wait(fence)
    }
}

/// For `map_err`: says which call failed, and why.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |result| {
        let reason = format!("{call} failed with VK_{result:?}");
        match result {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => Error::OutOfMemory(reason),
            vk::Result::ERROR_DEVICE_LOST => Error::Lost(reason),
            _ => Error::Failed(reason),
        }
    }
}
