//! Times a submission with a pair of timestamp queries.

use std::sync::Arc;
use std::time::Duration;

use ash::vk::{self, PipelineStageFlags as Stage};

use super::commands::CommandWriter;
use super::context::VulkanContext;
use super::failed;
use crate::{Result, Timer};

pub(super) struct VulkanTimer {
    context: Arc<VulkanContext>,
    pool: vk::QueryPool,
}

impl VulkanTimer {
    pub fn new(context: &Arc<VulkanContext>) -> Result<Self> {
        let info =
            vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: every device has such pools.
        let pool = unsafe { context.device.create_query_pool(&info, None) }
            .map_err(failed("vkCreateQueryPool"))?;
        Ok(Self { context: context.clone(), pool })
    }

    /// Records the time at which all earlier commands have ended. Index 0 is the start, and 1 the
    /// end.
    pub fn write(&self, to: &CommandWriter<'_>, index: u32) {
        // SAFETY: the buffer records, the queue has timestamps, and each query is reset before its
        // one use.
        unsafe {
            self.context.device.cmd_reset_query_pool(to.buffer, self.pool, index, 1);
            self.context.device.cmd_write_timestamp(
                to.buffer,
                Stage::BOTTOM_OF_PIPE,
                self.pool,
                index,
            );
        }
    }
}

impl Timer for VulkanTimer {
    fn elapsed(&self) -> Result<Duration> {
        let mut ticks = [0u64; 2];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: both queries have been written.
        unsafe { self.context.device.get_query_pool_results(self.pool, 0, &mut ticks, flags) }
            .map_err(failed("vkGetQueryPoolResults"))?;
        let ticks =
            ticks[1].wrapping_sub(ticks[0]) & u64::MAX >> (64 - self.context.timestamp_bits);
        Ok(Duration::from_nanos(
            (ticks as f64 * f64::from(self.context.properties.limits.timestamp_period)) as u64,
        ))
    }
}

impl Drop for VulkanTimer {
    fn drop(&mut self) {
        // SAFETY: a timer outlives its submission.
        unsafe { self.context.device.destroy_query_pool(self.pool, None) }
    }
}
