//! Compute pipelines, and the pipeline caches that hold the driver's binaries.

use std::ffi::CString;
use std::io::Cursor;
use std::sync::Arc;

use ash::vk;

use super::commands::CommandWriter;
use super::context::VulkanContext;
use super::descriptors::SetLayouts;
use super::failed;
use crate::{Dispatch, DriverKernel, Error, GroupShape, KernelCode, LoadOutput, Result};

const CACHE_HEADER_BYTES: usize = 32;

/// A loaded kernel: a compute pipeline for one group shape.
pub(super) struct VulkanPipeline {
    context: Arc<VulkanContext>,
    sets: SetLayouts,
    layout: vk::PipelineLayout,
    handle: vk::Pipeline,
}

/// Creates the pipeline of a kernel, with the help of its cached binary if there is one.
///
/// # Safety
/// As for [`DriverDevice::load`](crate::DriverDevice::load).
pub(super) unsafe fn load(
    context: &Arc<VulkanContext>,
    code: &KernelCode<'_>,
) -> Result<LoadOutput> {
    let binary = code.binary.filter(|binary| has_own_header(&context.properties, binary));
    let cache = (binary.is_some() || code.wants_binary)
        .then(|| PipelineCache::new(context, binary))
        .transpose()?;
    // SAFETY: the caller vouches for the code.
    let pipeline =
        unsafe { VulkanPipeline::new(context, code, cache.as_ref().map(|cache| cache.handle)) }?;
    let binary = match cache {
        Some(cache) if binary.is_none() => cache.data(),
        _ => None,
    };
    Ok(LoadOutput { kernel: Arc::new(pipeline), binary })
}

impl VulkanPipeline {
    /// # Safety
    /// The code is valid for the device, in its shape.
    unsafe fn new(
        context: &Arc<VulkanContext>,
        code: &KernelCode<'_>,
        cache: Option<vk::PipelineCache>,
    ) -> Result<Self> {
        let device = &context.device;
        let invalid =
            |what: &str| Error::Failed(format!("kernel `{}` cannot be loaded: {what}", code.entry));
        let words = ash::util::read_spv(&mut Cursor::new(code.bytes))
            .map_err(|_| invalid("its code is not SPIR-V"))?;
        let entry = CString::new(code.entry).map_err(|_| invalid("its name holds a NUL"))?;
        let GroupShape { size: [x, y, z], dynamic_local_bytes } =
            code.shape.ok_or_else(|| invalid("its group size was not given"))?;

        let arguments = vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE);
        let arguments = (code.argument_bytes != 0).then_some(arguments.size(code.argument_bytes));
        let sets =
            SetLayouts::new(context, code.foreign.map_or(&[], |foreign| &foreign.descriptors))?;
        let info = vk::PipelineLayoutCreateInfo::default()
            .push_constant_ranges(arguments.as_slice())
            .set_layouts(&sets.handles);
        // SAFETY: the argument block is within the device's limit.
        let layout = unsafe { device.create_pipeline_layout(&info, None) }
            .map_err(failed("vkCreatePipelineLayout"))?;
        let mut pipeline =
            Self { context: context.clone(), sets, layout, handle: vk::Pipeline::null() };

        let constants = [x, y, z, dynamic_local_bytes].map(u32::to_ne_bytes);
        let ids = code
            .foreign
            .map_or(&[Some(0), Some(1), Some(2), Some(3)][..], |foreign| &foreign.group_size_ids);
        let entry_of = |(index, id): (u32, &Option<u32>)| {
            Some(vk::SpecializationMapEntry { constant_id: (*id)?, offset: 4 * index, size: 4 })
        };
        let entries: Vec<_> = (0..).zip(ids).filter_map(entry_of).collect();
        let shape =
            vk::SpecializationInfo::default().map_entries(&entries).data(constants.as_flattened());
        // SAFETY: the code is valid, and a pipeline does not need the module that it was made from.
        let created = unsafe {
            let module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
                .map_err(failed("vkCreateShaderModule"))?;
            let mut stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(&entry)
                .specialization_info(&shape);
            let mut required_size = Default::default();
            if code.uses_sub_groups {
                stage = context.sub_groups.require(stage, &mut required_size, x);
            }
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let created = device.create_compute_pipelines(cache.unwrap_or_default(), &[info], None);
            device.destroy_shader_module(module, None);
            created
        };
        pipeline.handle =
            created.map_err(|(_, result)| failed("vkCreateComputePipelines")(result))?[0];
        Ok(pipeline)
    }

    /// Binds the pipeline and its arguments, and records the dispatch.
    ///
    /// # Safety
    /// The dispatch is valid for this pipeline.
    pub unsafe fn record(&self, to: &mut CommandWriter<'_>, dispatch: &Dispatch) -> Result<()> {
        let device = &self.context.device;
        let buffer = to.buffer;
        let [x, y, z] = dispatch.groups;
        // SAFETY: the caller vouches for the dispatch.
        unsafe {
            if to.bound != self.handle {
                device.cmd_bind_pipeline(buffer, vk::PipelineBindPoint::COMPUTE, self.handle);
                to.bound = self.handle;
            }
            self.sets.bind(to, self.layout, &dispatch.bindings)?;
            if !dispatch.arguments.is_empty() {
                device.cmd_push_constants(
                    buffer,
                    self.layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    &dispatch.arguments,
                );
            }
            device.cmd_dispatch(buffer, x, y, z);
        }
        Ok(())
    }
}

impl DriverKernel for VulkanPipeline {
    /// Vulkan's drivers spill registers rather than lower the limit.
    fn max_group_items(&self) -> u32 {
        self.context.limits.group_items
    }
}

impl Drop for VulkanPipeline {
    fn drop(&mut self) {
        // SAFETY: a kernel outlives the work that uses it. A null pipeline is allowed.
        unsafe {
            self.context.device.destroy_pipeline(self.handle, None);
            self.context.device.destroy_pipeline_layout(self.layout, None);
        }
    }
}

/// A pipeline cache for one pipeline.
struct PipelineCache<'a> {
    context: &'a VulkanContext,
    handle: vk::PipelineCache,
}

impl<'a> PipelineCache<'a> {
    fn new(context: &'a VulkanContext, binary: Option<&[u8]>) -> Result<Self> {
        let info = binary.map_or_else(Default::default, |data| {
            vk::PipelineCacheCreateInfo::default().initial_data(data)
        });
        // SAFETY: the data came from this driver.
        match unsafe { context.device.create_pipeline_cache(&info, None) } {
            Err(_) if binary.is_some() => Self::new(context, None),
            created => {
                Ok(Self { context, handle: created.map_err(failed("vkCreatePipelineCache"))? })
            }
        }
    }

    /// Returns the cache's contents, or `None` if the driver keeps nothing but the header.
    fn data(&self) -> Option<Vec<u8>> {
        // SAFETY: the cache is this device's.
        let data = unsafe { self.context.device.get_pipeline_cache_data(self.handle) };
        data.ok().filter(|data| data.len() > CACHE_HEADER_BYTES)
    }
}

impl Drop for PipelineCache<'_> {
    fn drop(&mut self) {
        // SAFETY: pipelines do not need the cache that they were made with.
        unsafe { self.context.device.destroy_pipeline_cache(self.handle, None) }
    }
}

/// Whether cache data has this driver's header. Drivers silently ignore other data, which would
/// then never be replaced.
fn has_own_header(device: &vk::PhysicalDeviceProperties, data: &[u8]) -> bool {
    let version = vk::PipelineCacheHeaderVersion::ONE.as_raw() as u32;
    let fields = [CACHE_HEADER_BYTES as u32, version, device.vendor_id, device.device_id]
        .map(u32::to_le_bytes);
    data.strip_prefix(fields.as_flattened())
        .is_some_and(|rest| rest.starts_with(&device.pipeline_cache_uuid))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vulkan::adapter::tests::{TURN, adapters};

    #[test]
    fn only_the_drivers_own_cache_data_is_taken_back() {
        let _turn = TURN.lock();
        for adapter in adapters() {
            let context = VulkanContext::new(&adapter, &adapter.info).unwrap();
            let cache = PipelineCache::new(&context, None).unwrap();
            // SAFETY: the cache is this device's.
            let mut data = unsafe { context.device.get_pipeline_cache_data(cache.handle) }.unwrap();
            assert!(has_own_header(&adapter.properties, &data));
            assert!(!has_own_header(&adapter.properties, &data[..CACHE_HEADER_BYTES - 1]));
            data[CACHE_HEADER_BYTES - 1] ^= 1;
            assert!(!has_own_header(&adapter.properties, &data));
        }
    }
}
