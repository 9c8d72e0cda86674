//! Descriptor sets, which only other compilers' code has.

use std::sync::Arc;

use ash::vk;

use super::commands::CommandWriter;
use super::context::VulkanContext;
use super::failed;
use super::memory::VulkanBuffer;
use crate::{Descriptor, Error, MemoryBinding, Result, downcast};

/// The layouts of one pipeline's descriptor sets.
pub(super) struct SetLayouts {
    context: Arc<VulkanContext>,
    descriptors: Vec<Descriptor>,
    /// One layout for every set number up to the highest.
    pub handles: Vec<vk::DescriptorSetLayout>,
}

/// The pool that holds the descriptor sets of one dispatch.
struct DispatchDescriptorPool(Arc<VulkanContext>, vk::DescriptorPool);

fn kind(descriptor: &Descriptor) -> vk::DescriptorType {
    if descriptor.is_uniform {
        vk::DescriptorType::UNIFORM_BUFFER
    } else {
        vk::DescriptorType::STORAGE_BUFFER
    }
}

impl SetLayouts {
    pub fn new(context: &Arc<VulkanContext>, descriptors: &[Descriptor]) -> Result<Self> {
        let mut layouts =
            Self { context: context.clone(), descriptors: descriptors.into(), handles: Vec::new() };
        let sets = descriptors
            .iter()
            .map(|descriptor| descriptor.set.saturating_add(1))
            .max()
            .unwrap_or(0);
        let limit = context.properties.limits.max_bound_descriptor_sets;
        if sets > limit {
            return Err(Error::Failed(format!(
                "the code needs {sets} descriptor sets, and the device has {limit}"
            )));
        }
        for set in 0..sets {
            let binding = |descriptor: &Descriptor| {
                vk::DescriptorSetLayoutBinding::default()
                    .binding(descriptor.binding)
                    .descriptor_type(kind(descriptor))
                    .descriptor_count(1)
                    .stage_flags(vk::ShaderStageFlags::COMPUTE)
            };
            let bindings: Vec<_> = descriptors
                .iter()
                .filter(|descriptor| descriptor.set == set)
                .map(binding)
                .collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: no two descriptors have the same numbers.
            let made = unsafe { context.device.create_descriptor_set_layout(&info, None) };
            layouts.handles.push(made.map_err(failed("vkCreateDescriptorSetLayout"))?);
        }
        Ok(layouts)
    }

    /// Allocates the descriptor sets of one dispatch, fills them and binds them.
    ///
    /// # Safety
    /// There is a binding in bounds for each descriptor, and `layout` was made from these set
    /// layouts.
    pub unsafe fn bind(
        &self,
        to: &mut CommandWriter<'_>,
        layout: vk::PipelineLayout,
        bindings: &[MemoryBinding],
    ) -> Result<()> {
        if self.handles.is_empty() {
            return Ok(());
        }
        let device = &self.context.device;
        let limits = &self.context.properties.limits;
        let size =
            |descriptor| vk::DescriptorPoolSize { ty: kind(descriptor), descriptor_count: 1 };
        let sizes: Vec<_> = self.descriptors.iter().map(size).collect();
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(self.handles.len() as u32)
            .pool_sizes(&sizes);
        // SAFETY: the pool has room for the sets, and is kept for as long as they are bound.
        unsafe {
            let pool = device
                .create_descriptor_pool(&info, None)
                .map_err(failed("vkCreateDescriptorPool"))?;
            to.kept.push(Arc::new(DispatchDescriptorPool(self.context.clone(), pool)));
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool)
                .set_layouts(&self.handles);
            let sets = device
                .allocate_descriptor_sets(&info)
                .map_err(failed("vkAllocateDescriptorSets"))?;
            for (descriptor, MemoryBinding { memory, range }) in
                self.descriptors.iter().zip(bindings)
            {
                let limit = if descriptor.is_uniform {
                    limits.max_uniform_buffer_range
                } else {
                    limits.max_storage_buffer_range
                };
                let bytes = range.end - range.start;
                if bytes > limit.into() {
                    return Err(Error::Failed(format!(
                        "a buffer of {bytes} bytes exceeds the {limit} of a descriptor"
                    )));
                }
                let buffer = [vk::DescriptorBufferInfo {
                    buffer: downcast::<VulkanBuffer>(&**memory).handle(),
                    offset: range.start,
                    range: bytes,
                }];
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(sets[descriptor.set as usize])
                    .dst_binding(descriptor.binding)
                    .descriptor_type(kind(descriptor))
                    .buffer_info(&buffer);
                device.update_descriptor_sets(&[write], &[]);
            }
            device.cmd_bind_descriptor_sets(
                to.buffer,
                vk::PipelineBindPoint::COMPUTE,
                layout,
                0,
                &sets,
                &[],
            );
        }
        Ok(())
    }
}

impl Drop for SetLayouts {
    fn drop(&mut self) {
        for &handle in &self.handles {
            // SAFETY: the kernel that owns the layouts outlives the work that uses it.
            unsafe { self.context.device.destroy_descriptor_set_layout(handle, None) };
        }
    }
}

impl Drop for DispatchDescriptorPool {
    fn drop(&mut self) {
        // SAFETY: the command buffer that kept the pool alive has ended.
        unsafe { self.0.device.destroy_descriptor_pool(self.1, None) }
    }
}
