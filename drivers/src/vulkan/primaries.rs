//! The primary command buffers of one submission. Each is a [batch](crate::watchdog) for the queue.

use ash::vk;

use super::context::VulkanContext;
use super::failed;
use crate::Result;
use crate::watchdog::WatchdogBatch;

/// The command buffers, which later submissions record again. Their pool must be locked during each
/// call.
pub(super) struct PrimaryBuffers {
    pool: vk::CommandPool,
    all: Vec<vk::CommandBuffer>,
    /// The number of buffers that this submission has begun.
    begun: usize,
    /// The work in the last buffer that was begun.
    pub batch: WatchdogBatch,
}

impl PrimaryBuffers {
    pub fn new(pool: vk::CommandPool) -> Self {
        Self { pool, all: Vec::new(), begun: 0, batch: WatchdogBatch::default() }
    }

    /// Prepares for a new submission. The previous one must have completed.
    pub fn reset(&mut self) {
        self.begun = 0;
        self.batch = WatchdogBatch::default();
    }

    /// Begins recording the next buffer, and returns it.
    pub fn begin_next(&mut self, context: &VulkanContext) -> Result<vk::CommandBuffer> {
        if self.begun == self.all.len() {
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.pool)
                .command_buffer_count(1);
            // SAFETY: the pool is locked.
            let made = unsafe { context.device.allocate_command_buffers(&info) };
            self.all.extend(made.map_err(failed("vkAllocateCommandBuffers"))?);
        }
        let buffer = self.all[self.begun];
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the buffer is not pending, and its pool is locked. Beginning resets it.
        unsafe { context.device.begin_command_buffer(buffer, &begin) }
            .map_err(failed("vkBeginCommandBuffer"))?;
        self.begun += 1;
        Ok(buffer)
    }

    /// Ends the recording of every buffer that has been begun, and returns them in order.
    pub fn end(&self, context: &VulkanContext) -> Result<&[vk::CommandBuffer]> {
        let buffers = &self.all[..self.begun];
        for &buffer in buffers {
            // SAFETY: the buffer records, and its pool is locked.
            unsafe { context.device.end_command_buffer(buffer) }
                .map_err(failed("vkEndCommandBuffer"))?;
        }
        Ok(buffers)
    }
}
