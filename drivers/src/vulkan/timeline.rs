//! Submissions that run in order, counted by a timeline semaphore.

use std::collections::VecDeque;
use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use parking_lot::Mutex;

use super::context::Context;
use super::failed;
use crate::{Fence, Result};

pub(super) struct Timeline {
    context: Arc<Context>,
    semaphore: vk::Semaphore,
    recorder: Mutex<Recorder>,
}

/// What only one thread at a time may use.
#[derive(Default)]
struct Recorder {
    pool: vk::CommandPool,
    submitted: Fence,
    /// Each with the fence after which it can be used again, oldest first.
    buffers: VecDeque<(Fence, vk::CommandBuffer)>,
}

impl Timeline {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut counting = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut counting);
        // SAFETY: the device has timeline semaphores enabled.
        let semaphore = unsafe { context.device.create_semaphore(&info, None) }.map_err(failed("vkCreateSemaphore"))?;
        let mut timeline = Self { context: context.clone(), semaphore, recorder: Mutex::default() };
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::TRANSIENT | vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(context.queue_family);
        // SAFETY: the family is that of the device's queue.
        let pool = unsafe { context.device.create_command_pool(&info, None) };
        timeline.recorder.get_mut().pool = pool.map_err(failed("vkCreateCommandPool"))?;
        Ok(timeline)
    }

    /// Submits one command for each item, with the barriers that order it after all earlier ones and before the host.
    ///
    /// # Safety
    /// `record` adds a valid dispatch or transfer, whose objects live until the fence completes.
    pub unsafe fn submit<T>(&self, items: &[T], record: impl Fn(vk::CommandBuffer, &T)) -> Result<Fence> {
        let device = &self.context.device;
        let mut recorder = self.recorder.lock();
        let buffer = self.idle_buffer(&mut recorder)?;
        let fence = recorder.submitted + 1;

        let stages = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
        let barrier = |before: Stage, access: Access| {
            let memory = [vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(access)];
            // SAFETY: only called while the buffer records.
            unsafe { device.cmd_pipeline_barrier(buffer, stages, before, Default::default(), &memory, &[], &[]) }
        };
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the buffer is not pending, and its pool is locked. Beginning resets it.
        unsafe { device.begin_command_buffer(buffer, &begin) }.map_err(failed("vkBeginCommandBuffer"))?;
        for item in items {
            // The first barrier reaches back into earlier submissions, since they went to the same queue.
            barrier(stages, writes | Access::SHADER_READ | Access::TRANSFER_READ);
            record(buffer, item);
        }
        // Waiting for the semaphore does not by itself make writes visible to the host.
        barrier(Stage::HOST, Access::HOST_READ | Access::HOST_WRITE);
        // SAFETY: the buffer records.
        unsafe { device.end_command_buffer(buffer) }.map_err(failed("vkEndCommandBuffer"))?;

        let (buffers, semaphores, values) = ([buffer], [self.semaphore], [fence]);
        let mut signal = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&values);
        let submit =
            vk::SubmitInfo::default().command_buffers(&buffers).signal_semaphores(&semaphores).push_next(&mut signal);
        let queue = self.context.queue.lock();
        // SAFETY: the queue is locked, the value is above all earlier ones, and the caller vouches for the commands.
        unsafe { device.queue_submit(*queue, &[submit], vk::Fence::null()) }.map_err(failed("vkQueueSubmit"))?;
        recorder.submitted = fence;
        recorder.buffers.pop_front();
        recorder.buffers.push_back((fence, buffer));
        Ok(fence)
    }

    /// Sees to it that the first of the buffers is idle, and returns it.
    fn idle_buffer(&self, recorder: &mut Recorder) -> Result<vk::CommandBuffer> {
        if let Some(&(fence, buffer)) = recorder.buffers.front()
            && fence <= self.completed()?
        {
            return Ok(buffer);
        }
        let info = vk::CommandBufferAllocateInfo::default().command_pool(recorder.pool).command_buffer_count(1);
        // SAFETY: the pool is locked.
        let buffers = unsafe { self.context.device.allocate_command_buffers(&info) };
        let buffer = buffers.map_err(failed("vkAllocateCommandBuffers"))?[0];
        recorder.buffers.push_front((0, buffer));
        Ok(buffer)
    }

    pub fn completed(&self) -> Result<Fence> {
        // SAFETY: the semaphore is a timeline of this device.
        unsafe { self.context.device.get_semaphore_counter_value(self.semaphore) }
            .map_err(failed("vkGetSemaphoreCounterValue"))
    }

    pub fn wait(&self, fence: Fence) -> Result<()> {
        let (semaphores, values) = ([self.semaphore], [fence]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        loop {
            // SAFETY: the semaphore is a timeline of this device.
            match unsafe { self.context.device.wait_semaphores(&info, u64::MAX) } {
                Err(vk::Result::TIMEOUT) => {}
                result => return result.map_err(failed("vkWaitSemaphores")),
            }
        }
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        let &mut Recorder { pool, submitted, .. } = self.recorder.get_mut();
        // A wait fails when the device is lost, and then nothing is pending either.
        let _ = self.wait(submitted);
        // SAFETY: no submission uses these any more. A null pool is allowed.
        unsafe {
            self.context.device.destroy_command_pool(pool, None);
            self.context.device.destroy_semaphore(self.semaphore, None);
        }
    }
}
