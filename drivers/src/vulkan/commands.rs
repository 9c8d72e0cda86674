//! Writes commands to a command buffer, with the barriers between them.

use std::any::Any;
use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};

use super::context::VulkanContext;
use super::memory::VulkanBuffer;
use super::pipeline::VulkanPipeline;
use super::primaries::PrimaryBuffers;
use super::recorded::VulkanRecording;
use crate::{Command, DeviceMemory, Dispatch, Result, downcast};

const STAGES: Stage = Stage::from_raw(Stage::COMPUTE_SHADER.as_raw() | Stage::TRANSFER.as_raw());
const WRITES: Access =
    Access::from_raw(Access::SHADER_WRITE.as_raw() | Access::TRANSFER_WRITE.as_raw());

/// The objects that must live for as long as a command buffer may run.
pub(super) type KeepAlive = Vec<Arc<dyn Any + Send + Sync>>;

/// A command buffer that is recording, and whose pool is locked.
pub(super) struct CommandWriter<'a> {
    pub context: &'a Arc<VulkanContext>,
    pub buffer: vk::CommandBuffer,
    pub kept: &'a mut KeepAlive,
    /// The pipeline that is bound, or null if that is not known.
    pub bound: vk::Pipeline,
    /// The submission's primary buffers; `None` while a secondary buffer is recorded.
    pub primaries: Option<&'a mut PrimaryBuffers>,
}

impl CommandWriter<'_> {
    fn barrier(&self, before: Stage, access: Access) {
        let memory = [vk::MemoryBarrier::default().src_access_mask(WRITES).dst_access_mask(access)];
        // SAFETY: the buffer records.
        unsafe {
            self.context.device.cmd_pipeline_barrier(
                self.buffer,
                STAGES,
                before,
                Default::default(),
                &memory,
                &[],
                &[],
            )
        }
    }

    /// Goes on in a new primary buffer, if these dispatches would make this one too long for a
    /// GPU's watchdog.
    pub fn make_room_for(&mut self, dispatches: &[Dispatch]) -> Result<()> {
        if let Some(primaries) = &mut self.primaries {
            let starts_batch = primaries.batch.add(dispatches);
            if starts_batch {
                self.buffer = primaries.begin_next(self.context)?;
                self.bound = vk::Pipeline::null();
            }
        }
        Ok(())
    }

    /// Makes later commands wait for all earlier ones, including those of earlier submissions to
    /// the same queue.
    pub fn wait_for_earlier(&self) {
        self.barrier(
            STAGES,
            WRITES | Access::SHADER_READ | Access::UNIFORM_READ | Access::TRANSFER_READ,
        );
    }

    /// Makes the commands' writes visible to the host. Waiting for a semaphore does not do that by
    /// itself.
    pub fn show_to_host(&self) {
        self.barrier(Stage::HOST, Access::HOST_READ | Access::HOST_WRITE);
    }

    /// Records one command, with the barrier before it.
    ///
    /// # Safety
    /// As for [`crate::DriverDevice::submit`].
    pub unsafe fn command(&mut self, command: &Command) -> Result<()> {
        let device = &self.context.device;
        let to = self.buffer;
        let buffer = |memory: &Arc<dyn DeviceMemory>| downcast::<VulkanBuffer>(&**memory).handle();
        // SAFETY: the caller vouches for the objects and the ranges.
        unsafe {
            match command {
                Command::Dispatch(dispatch) => self.dispatch(dispatch)?,
                &Command::Copy { ref from, from_offset, to: ref target, to_offset, bytes } => {
                    let region = vk::BufferCopy {
                        src_offset: from_offset,
                        dst_offset: to_offset,
                        size: bytes,
                    };
                    self.wait_for_earlier();
                    device.cmd_copy_buffer(to, buffer(from), buffer(target), &[region]);
                }
                &Command::Fill { ref memory, offset, bytes, word } => {
                    self.wait_for_earlier();
                    device.cmd_fill_buffer(to, buffer(memory), offset, bytes, word);
                }
                Command::Recorded { recording, dispatches } => {
                    let context = self.context;
                    recording.with(
                        || VulkanRecording::new(context),
                        |recorded| recorded.execute(self, dispatches),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Records one dispatch, with a barrier before it unless it is independent.
    ///
    /// # Safety
    /// As for [`crate::DriverDevice::submit`].
    pub unsafe fn dispatch(&mut self, dispatch: &Dispatch) -> Result<()> {
        self.make_room_for(std::slice::from_ref(dispatch))?;
        if !dispatch.is_independent {
            self.wait_for_earlier();
        }
        // SAFETY: the caller vouches for the dispatch.
        unsafe { downcast::<VulkanPipeline>(&*dispatch.kernel).record(self, dispatch) }
    }
}
