//! Submissions that run in order, counted by a timeline semaphore.

use std::collections::VecDeque;
use std::sync::Arc;

use ash::vk;
use smallvec::SmallVec;

use super::commands::{CommandWriter, KeepAlive};
use super::context::VulkanContext;
use super::failed;
use super::primaries::PrimaryBuffers;
use crate::sync::Mutex;
use crate::{MAX_STREAMS, Result, StreamFence};

/// One stream: a queue, and a semaphore whose value is the highest completed fence.
pub(super) struct VulkanTimeline {
    context: Arc<VulkanContext>,
    queue: usize,
    semaphore: vk::Semaphore,
    recorder: Mutex<SubmitState>,
}

/// The state of a timeline that only one thread at a time may use.
#[derive(Default)]
struct SubmitState {
    pool: vk::CommandPool,
    submitted: StreamFence,
    /// The command buffers of past submissions, oldest first. Each set comes with the fence after
    /// which it can be used again.
    buffers: VecDeque<(StreamFence, PrimaryBuffers, KeepAlive)>,
}

impl VulkanTimeline {
    pub fn new(context: &Arc<VulkanContext>, queue: usize) -> Result<Self> {
        let mut counting =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut counting);
        // SAFETY: the device has timeline semaphores enabled.
        let semaphore = unsafe { context.device.create_semaphore(&info, None) }
            .map_err(failed("vkCreateSemaphore"))?;
        let mut timeline =
            Self { context: context.clone(), queue, semaphore, recorder: Mutex::default() };
        let info = vk::CommandPoolCreateInfo::default()
            .flags(
                vk::CommandPoolCreateFlags::TRANSIENT
                    | vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER,
            )
            .queue_family_index(context.queue_family);
        // SAFETY: the family is that of the device's queue.
        let pool = unsafe { context.device.create_command_pool(&info, None) };
        timeline.recorder.get_mut().pool = pool.map_err(failed("vkCreateCommandPool"))?;
        Ok(timeline)
    }

    /// Submits the commands that `write` records, to run after some fences of other timelines.
    ///
    /// # Safety
    /// `write` adds valid commands, whose objects live until the fence completes.
    pub unsafe fn submit<'a>(
        &self,
        after: impl Iterator<Item = (&'a Self, StreamFence)>,
        write: impl FnOnce(&mut CommandWriter<'_>) -> Result<()>,
    ) -> Result<StreamFence> {
        let device = &self.context.device;
        let mut recorder = self.recorder.lock();
        self.put_idle_buffers_first(&mut recorder)?;
        let fence = recorder.submitted + 1;

        let (_, primaries, kept) = &mut recorder.buffers[0];
        primaries.reset();
        kept.clear();
        let buffer = primaries.begin_next(&self.context)?;
        let mut writer = CommandWriter {
            context: &self.context,
            buffer,
            kept,
            bound: vk::Pipeline::null(),
            primaries: Some(primaries),
        };
        let written = write(&mut writer);
        writer.show_to_host();
        let buffers = primaries.end(&self.context)?;
        written?;

        let (awaited, awaited_values): (SmallVec<[_; MAX_STREAMS]>, SmallVec<[_; MAX_STREAMS]>) =
            after.map(|(other, fence)| (other.semaphore, fence)).unzip();
        let semaphores = [self.semaphore];
        let values = [fence];
        let queue = self.context.queues[self.queue].lock();
        for (index, buffer) in buffers.iter().enumerate() {
            // Only the last buffer signals the semaphore, which covers all that came before it on
            // the queue.
            let signals = usize::from(index == buffers.len() - 1);
            let mut counts = vk::TimelineSemaphoreSubmitInfo::default()
                .signal_semaphore_values(&values[..signals])
                .wait_semaphore_values(&awaited_values);
            let submit = vk::SubmitInfo::default()
                .command_buffers(std::slice::from_ref(buffer))
                .signal_semaphores(&semaphores[..signals])
                .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS; MAX_STREAMS])
                .wait_semaphores(&awaited)
                .push_next(&mut counts);
            // SAFETY: the queue is locked, the value is above all earlier ones, and the caller
            // vouches for the commands.
            unsafe {
                let submitted = device.queue_submit(*queue, &[submit], vk::Fence::null());
                if let Err(error) = submitted {
                    // No fence guards the buffers that did start, so they must end here.
                    _ = device.queue_wait_idle(*queue);
                    return Err(failed("vkQueueSubmit")(error));
                }
            }
        }
        recorder.submitted = fence;
        recorder.buffers[0].0 = fence;
        recorder.buffers.rotate_left(1);
        Ok(fence)
    }

    /// Makes sure that the first set of buffers is not in use, by adding a new set if need be.
    fn put_idle_buffers_first(&self, recorder: &mut SubmitState) -> Result<()> {
        let is_idle = match recorder.buffers.front() {
            Some(&(fence, ..)) => fence <= self.completed()?,
            None => false,
        };
        if !is_idle {
            recorder.buffers.push_front((0, PrimaryBuffers::new(recorder.pool), KeepAlive::new()));
        }
        Ok(())
    }

    /// Waits for all submissions. The wait fails only when the device is lost, and then nothing is
    /// pending either.
    pub fn finish(&self) {
        _ = self.wait(self.recorder.lock().submitted);
    }

    pub fn completed(&self) -> Result<StreamFence> {
        // SAFETY: the semaphore is a timeline of this device.
        unsafe { self.context.device.get_semaphore_counter_value(self.semaphore) }
            .map_err(failed("vkGetSemaphoreCounterValue"))
    }

    pub fn wait(&self, fence: StreamFence) -> Result<()> {
        let semaphores = [self.semaphore];
        let values = [fence];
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

impl Drop for VulkanTimeline {
    fn drop(&mut self) {
        self.finish();
        let pool = self.recorder.get_mut().pool;
        // SAFETY: no submission uses the pool or the semaphore any more. A null pool is allowed.
        unsafe {
            self.context.device.destroy_command_pool(pool, None);
            self.context.device.destroy_semaphore(self.semaphore, None);
        }
    }
}
