//! The `vulkan` driver, for Vulkan 1.2 and later. The loader is opened at run time.
//!
//! - Kernels reach memory through buffer device addresses, so only other compilers' code has
//!   descriptors. The argument block is the push constants.
//! - A pipeline is made for each group shape. Specialisation constants 0 to 2 are the group size,
//!   and 3 is the dynamic local memory in bytes.
//! - A stream is a queue, and its fences are the values of a timeline semaphore. The copies for
//!   [`DeviceMemory::read`] and [`DeviceMemory::write`] have a semaphore of their own, and a queue
//!   of their own if the device has several.
//!
//! `submit` writes a command buffer (`commands.rs`), and `timeline.rs` calls `vkQueueSubmit`.

mod adapter;
mod commands;
mod context;
mod descriptors;
mod floats;
mod heap;
mod instructions;
mod memory;
mod pipeline;
mod primaries;
mod recorded;
mod sub_groups;
mod timeline;
mod timer;
mod transfers;

use std::sync::Arc;

use ash::vk;

pub(crate) use adapter::discover;
use context::VulkanContext;
use memory::VulkanBuffer;
use timeline::VulkanTimeline;
use timer::VulkanTimer;
use transfers::VulkanTransfers;

use crate::{
    DeviceMemory, DriverDevice, Error, KernelCode, LoadOutput, Placement, Result, StreamFence,
    Submission, Submitted,
};

struct VulkanDevice {
    context: Arc<VulkanContext>,
    transfers: Arc<VulkanTransfers>,
    streams: Vec<VulkanTimeline>,
}

impl VulkanDevice {
    fn new(context: VulkanContext) -> Result<Self> {
        let context = Arc::new(context);
        let streams = (0..(context.queues.len() - 1).max(1))
            .map(|queue| VulkanTimeline::new(&context, queue));
        Ok(Self {
            transfers: Arc::new(VulkanTransfers::new(&context)?),
            streams: streams.collect::<Result<_>>()?,
            context,
        })
    }
}

impl DriverDevice for VulkanDevice {
    fn streams(&self) -> usize {
        self.streams.len()
    }

    fn allocate(&self, bytes: u64, placement: Placement) -> Result<Arc<dyn DeviceMemory>> {
        Ok(Arc::new(VulkanBuffer::new(&self.transfers, bytes, placement)?))
    }

    unsafe fn load(&self, code: &KernelCode<'_>) -> Result<LoadOutput> {
        // SAFETY: the caller vouches for the code.
        unsafe { pipeline::load(&self.context, code) }
    }

    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let is_timed = submission.is_timed && self.context.timestamp_bits > 0;
        let timer = is_timed.then(|| VulkanTimer::new(&self.context)).transpose()?;
        let waits = self.streams.iter().zip(submission.after).enumerate();
        let waits = waits
            .filter(|&(index, (_, fence))| index != submission.stream && fence > 0)
            .map(|(_, wait)| wait);
        // SAFETY: the caller vouches for the commands.
        let fence = unsafe {
            self.streams[submission.stream].submit(waits, |to| {
                if let Some(timer) = &timer {
                    timer.write(to, 0);
                }
                for command in submission.commands {
                    to.command(command)?;
                }
                if let Some(timer) = &timer {
                    timer.write(to, 1);
                }
                Ok(())
            })
        }?;
        Ok(Submitted { fence, timer: timer.map(|timer| Box::new(timer) as _) })
    }

    fn completed(&self, stream: usize) -> Result<StreamFence> {
        self.streams[stream].completed()
    }

    fn wait(&self, stream: usize, fence: StreamFence) -> Result<()> {
        self.streams[stream].wait(fence)
    }
}

impl Drop for VulkanDevice {
    /// All streams finish before any is destroyed, since one may be waiting on another's semaphore.
    fn drop(&mut self) {
        for stream in &self.streams {
            stream.finish();
        }
    }
}

/// Returns a function for `map_err` that says which call failed, and why.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |result| {
        let reason = format!("{call} failed with VK_{result:?}");
        match result {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
                Error::OutOfMemory(reason)
            }
            vk::Result::ERROR_DEVICE_LOST => Error::Lost(reason),
            _ => Error::Failed(reason),
        }
    }
}
