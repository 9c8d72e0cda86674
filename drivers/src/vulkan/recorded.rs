//! Recorded dispatches, as secondary command buffers. A buffer holds its dispatches' arguments, so
//! a changed argument has that one buffer recorded again.

use std::sync::Arc;

use ash::vk;

use super::commands::{CommandWriter, KeepAlive};
use super::context::VulkanContext;
use super::failed;
use crate::sync::Mutex;
use crate::{Dispatch, Result, watchdog};

/// The most dispatches in one secondary buffer.
const PART_DISPATCHES: usize = 32;

pub(super) struct VulkanRecording {
    pool: Arc<SecondaryPool>,
    parts: Vec<Arc<SecondaryBuffer>>,
    /// The dispatches whose arguments the buffers hold now.
    dispatches: Arc<[Dispatch]>,
}

struct SecondaryPool {
    context: Arc<VulkanContext>,
    handle: Mutex<vk::CommandPool>,
}

/// A secondary command buffer with some of the dispatches.
struct SecondaryBuffer {
    pool: Arc<SecondaryPool>,
    buffer: vk::CommandBuffer,
    kept: KeepAlive,
}

impl VulkanRecording {
    pub fn new(context: &Arc<VulkanContext>) -> Result<Self> {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(context.queue_family);
        // SAFETY: the family is that of the device's queues.
        let handle = unsafe { context.device.create_command_pool(&info, None) }
            .map_err(failed("vkCreateCommandPool"))?;
        let pool = Arc::new(SecondaryPool { context: context.clone(), handle: Mutex::new(handle) });
        Ok(Self { pool, parts: Vec::new(), dispatches: Arc::new([]) })
    }

    /// Records again the buffers whose arguments have changed, and executes them all.
    ///
    /// # Safety
    /// As for [`crate::DriverDevice::submit`].
    pub unsafe fn execute(
        &mut self,
        to: &mut CommandWriter<'_>,
        dispatches: &Arc<[Dispatch]>,
    ) -> Result<()> {
        if !Arc::ptr_eq(&self.dispatches, dispatches) {
            let mut old = parts_of(&self.dispatches).zip(&self.parts);
            let part = |new: &[Dispatch]| match old.next() {
                Some((old, part))
                    if old.iter().zip(new).all(|(a, b)| a.arguments == b.arguments) =>
                {
                    Ok(part.clone())
                }
                // SAFETY: the caller vouches for the dispatches.
                _ => unsafe { SecondaryBuffer::new(&self.pool, new) }.map(Arc::new),
            };
            let parts = parts_of(dispatches).map(part).collect::<Result<_>>()?;
            drop(old);
            self.parts = parts;
            self.dispatches = dispatches.clone();
        }
        for (part, held) in self.parts.iter().zip(parts_of(dispatches)) {
            to.make_room_for(held)?;
            to.kept.push(part.clone());
            // SAFETY: the part is whole, may be in use more than once, and is kept.
            unsafe { to.context.device.cmd_execute_commands(to.buffer, &[part.buffer]) };
        }
        to.bound = vk::Pipeline::null();
        Ok(())
    }
}

fn parts_of(dispatches: &[Dispatch]) -> impl Iterator<Item = &[Dispatch]> {
    watchdog::split_into_batches(dispatches).flat_map(|run| run.chunks(PART_DISPATCHES))
}

impl SecondaryBuffer {
    /// # Safety
    /// As for [`crate::DriverDevice::submit`].
    unsafe fn new(pool: &Arc<SecondaryPool>, dispatches: &[Dispatch]) -> Result<Self> {
        let context = &pool.context;
        let device = &pool.context.device;
        let inheritance = vk::CommandBufferInheritanceInfo::default();
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
            .inheritance_info(&inheritance);
        let mut part =
            Self { pool: pool.clone(), buffer: vk::CommandBuffer::null(), kept: KeepAlive::new() };
        let handle = pool.handle.lock();
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(*handle).command_buffer_count(1);
        // SAFETY: the pool is locked, and the caller vouches for the dispatches.
        unsafe {
            let made =
                device.allocate_command_buffers(&info.level(vk::CommandBufferLevel::SECONDARY));
            part.buffer = made.map_err(failed("vkAllocateCommandBuffers"))?[0];
            device
                .begin_command_buffer(part.buffer, &begin)
                .map_err(failed("vkBeginCommandBuffer"))?;
            let mut writer = CommandWriter {
                context,
                buffer: part.buffer,
                kept: &mut part.kept,
                bound: vk::Pipeline::null(),
                primaries: None,
            };
            dispatches.iter().try_for_each(|dispatch| writer.dispatch(dispatch))?;
            device.end_command_buffer(part.buffer).map_err(failed("vkEndCommandBuffer"))?;
        }
        drop(handle);
        Ok(part)
    }
}

impl Drop for SecondaryBuffer {
    fn drop(&mut self) {
        let pool = self.pool.handle.lock();
        // SAFETY: the pool is locked, and each submission of the buffer has kept it until its end.
        // Null is allowed.
        unsafe { self.pool.context.device.free_command_buffers(*pool, &[self.buffer]) }
    }
}

impl Drop for SecondaryPool {
    fn drop(&mut self) {
        // SAFETY: each of the pool's buffers holds the pool, so all are gone.
        unsafe { self.context.device.destroy_command_pool(*self.handle.get_mut(), None) }
    }
}
