//! The peer of `vulkan`: GLSL compiled by glslang, calling the Vulkan API directly.

use ash::vk::{
    self, AccessFlags as Access, MemoryPropertyFlags as Kind, PipelineStageFlags as Stage,
};

use super::{Job, JobSpec, Runner};
use crate::workloads::{Feature, Problem, SMALLEST};
use crate::{Result, compilers};

pub struct GlslRunner {
    instance: ash::Instance,
    device: ash::Device,
    memory: vk::PhysicalDeviceMemoryProperties,
    queue: vk::Queue,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    timestamps: vk::QueryPool,
    seconds_per_tick: f64,
    features: Vec<Feature>,
    _loader: ash::Entry,
}

impl GlslRunner {
    /// Opens the first device of that name.
    pub fn open(name: &str) -> Result<Self> {
        SMALLEST
            .ports
            .iter()
            .try_for_each(|ports| compilers::spirv(&SMALLEST, ports.glsl).map(drop))?;
        // SAFETY: each object is made of ones that are alive, and all that an info points to
        // outlives its call.
        unsafe {
            let loader = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
            let instance = loader.create_instance(
                &vk::InstanceCreateInfo::default().application_info(&application),
                None,
            )?;
            let described =
                |physical| (physical, instance.get_physical_device_properties(physical));
            let (physical, properties) = (instance
                .enumerate_physical_devices()?
                .into_iter()
                .map(described))
            .find(|(_, found)| {
                found.device_name_as_c_str().is_ok_and(|found| found.to_bytes() == name.as_bytes())
            })
            .ok_or("Vulkan has no device of that name")?;
            let families = instance.get_physical_device_queue_family_properties(physical);
            let suits = |family: &vk::QueueFamilyProperties| {
                family.queue_flags.contains(vk::QueueFlags::COMPUTE)
                    && family.timestamp_valid_bits > 0
            };
            let family = families.iter().position(suits).ok_or("no queue has timestamps")? as u32;
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&[1.0])];
            let features = offered_features(&instance, physical)?;
            let mut info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let extensions = [ash::ext::shader_atomic_float::NAME.as_ptr()];
            let mut float_atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default()
                .shader_shared_float32_atomic_add(true);
            if features.contains(&Feature::FloatAtomics) {
                info = info.enabled_extension_names(&extensions).push_next(&mut float_atomics);
            }
            let device = instance.create_device(physical, &info, None)?;
            let pool = device.create_command_pool(
                &vk::CommandPoolCreateInfo::default().queue_family_index(family),
                None,
            )?;
            let one_buffer =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let two_times = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(2);
            Ok(Self {
                memory: instance.get_physical_device_memory_properties(physical),
                queue: device.get_device_queue(family, 0),
                pool,
                commands: device.allocate_command_buffers(&one_buffer)?[0],
                fence: device.create_fence(&Default::default(), None)?,
                timestamps: device.create_query_pool(&two_times, None)?,
                seconds_per_tick: f64::from(properties.limits.timestamp_period) * 1e-9,
                features,
                device,
                instance,
                _loader: loader,
            })
        }
    }

    /// Submits the commands that `record` records, and waits for them.
    fn submit(&self, record: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        let device = &self.device;
        let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
        // SAFETY: nothing is pending between the calls of this function.
        unsafe {
            device.reset_command_pool(self.pool, Default::default())?;
            device.begin_command_buffer(
                self.commands,
                &vk::CommandBufferBeginInfo::default().flags(once),
            )?;
            record(device, self.commands);
            device.end_command_buffer(self.commands)?;
            device.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&[self.commands])],
                self.fence,
            )?;
            device.wait_for_fences(&[self.fence], true, u64::MAX)?;
            Ok(device.reset_fences(&[self.fence])?)
        }
    }

    /// Records a barrier, so that later commands at `stage` see all earlier writes.
    fn barrier(&self, stage: Stage) {
        let memory = [vk::MemoryBarrier::default()
            .src_access_mask(Access::SHADER_WRITE | Access::TRANSFER_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)];
        let earlier = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        // SAFETY: the command buffer is being recorded.
        unsafe {
            self.device.cmd_pipeline_barrier(
                self.commands,
                earlier,
                stage,
                Default::default(),
                &memory,
                &[],
                &[],
            )
        }
    }

    fn buffer(&self, bytes: usize, kind: Kind) -> Result<GlslBuffer<'_>> {
        use vk::BufferUsageFlags as Usage;
        let device = &self.device;
        let usage = Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        // SAFETY: the memory is allocated to the buffer's requirements.
        unsafe {
            let handle = device.create_buffer(
                &vk::BufferCreateInfo::default().size(bytes as u64).usage(usage),
                None,
            )?;
            let mut buffer =
                GlslBuffer { vulkan: self, handle, memory: vk::DeviceMemory::null(), bytes };
            let needs = device.get_buffer_memory_requirements(handle);
            let (index, _) = ((0..).zip(self.memory.memory_types_as_slice()))
                .find(|(index, found)| {
                    needs.memory_type_bits >> index & 1 == 1 && found.property_flags.contains(kind)
                })
                .ok_or("no memory suits")?;
            let wish = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(index);
            buffer.memory = device.allocate_memory(&wish, None)?;
            device.bind_buffer_memory(handle, buffer.memory, 0)?;
            Ok(buffer)
        }
    }

    fn staging(&self, bytes: &[u8]) -> Result<GlslBuffer<'_>> {
        let mut buffer = self.buffer(bytes.len(), Kind::HOST_VISIBLE | Kind::HOST_COHERENT)?;
        buffer.mapped(|mapped| mapped.copy_from_slice(bytes)).map(|()| buffer)
    }
}

fn offered_features(instance: &ash::Instance, device: vk::PhysicalDevice) -> Result<Vec<Feature>> {
    let mut sub_groups = vk::PhysicalDeviceSubgroupProperties::default();
    let mut float_atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
    let is_for_float_atomics = |extension: &vk::ExtensionProperties| {
        extension.extension_name_as_c_str() == Ok(ash::ext::shader_atomic_float::NAME)
    };
    // SAFETY: the instance is alive, and is only asked about an extension that the device has.
    unsafe {
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut sub_groups);
        instance.get_physical_device_properties2(device, &mut properties);
        if instance.enumerate_device_extension_properties(device)?.iter().any(is_for_float_atomics)
        {
            let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut float_atomics);
            instance.get_physical_device_features2(device, &mut features);
        }
    }
    let mut offered = Vec::new();
    if sub_groups.supported_operations.contains(vk::SubgroupFeatureFlags::ARITHMETIC) {
        offered.extend([Feature::SubGroups, Feature::GroupFunctions]);
    }
    if float_atomics.shader_shared_float32_atomic_add == vk::TRUE {
        offered.push(Feature::FloatAtomics);
    }
    Ok(offered)
}

impl Drop for GlslRunner {
    fn drop(&mut self) {
        // SAFETY: nothing is pending, and no job is left.
        unsafe {
            self.device.destroy_query_pool(self.timestamps, None);
            self.device.destroy_fence(self.fence, None);
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}

struct GlslBuffer<'a> {
    vulkan: &'a GlslRunner,
    handle: vk::Buffer,
    memory: vk::DeviceMemory,
    bytes: usize,
}

impl GlslBuffer<'_> {
    /// Maps a staging buffer for the duration of `work`.
    fn mapped<T>(&mut self, work: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
        let device = &self.vulkan.device;
        // SAFETY: the memory is the host's and that long, and nothing is pending.
        unsafe {
            let start = device.map_memory(self.memory, 0, vk::WHOLE_SIZE, Default::default())?;
            let result = work(std::slice::from_raw_parts_mut(start.cast(), self.bytes));
            device.unmap_memory(self.memory);
            Ok(result)
        }
    }

    fn copy_to(&self, other: &Self) -> Result<()> {
        let all = vk::BufferCopy::default().size(self.bytes.min(other.bytes) as u64);
        self.vulkan.submit(|device, commands| {
            self.vulkan.barrier(Stage::TRANSFER);
            // SAFETY: both buffers are that long.
            unsafe { device.cmd_copy_buffer(commands, self.handle, other.handle, &[all]) };
            self.vulkan.barrier(Stage::HOST);
        })
    }
}

impl Drop for GlslBuffer<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing is pending.
        unsafe {
            self.vulkan.device.destroy_buffer(self.handle, None);
            self.vulkan.device.free_memory(self.memory, None);
        }
    }
}

impl Runner for GlslRunner {
    fn name(&self) -> String {
        "GLSL".into()
    }

    fn description(&self) -> String {
        "compiled by glslang, through Vulkan's API".into()
    }

    fn compiles(&self) -> bool {
        false
    }

    fn prepare<'a>(
        &'a self,
        JobSpec { workload, problem, .. }: JobSpec<'a>,
    ) -> Result<Option<Box<dyn Job + 'a>>> {
        let Some(ports) = workload.ports else { return Ok(None) };
        if workload.needs.is_some_and(|feature| !self.features.contains(&feature)) {
            return Ok(None);
        }
        let code = ash::util::read_spv(&mut std::io::Cursor::new(compilers::spirv(
            workload, ports.glsl,
        )?))?;
        let upload = |bytes: &[u8]| {
            let buffer = self.buffer(bytes.len(), Kind::DEVICE_LOCAL)?;
            self.staging(bytes)?.copy_to(&buffer).map(|()| buffer)
        };
        let buffers =
            problem.arrays().map(|array| upload(array.bytes())).collect::<Result<Vec<_>>>()?;
        let pipeline = GlslPipeline::new(&self.device, &code, &buffers)?;
        let staging = self.staging(problem.output.bytes())?;
        Ok(Some(Box::new(VulkanJob { vulkan: self, problem, pipeline, buffers, staging })))
    }
}

/// A compute pipeline with its buffers bound. Destroying a null handle does nothing, so a partly
/// built one can be dropped.
#[derive(Default)]
struct GlslPipeline<'a> {
    device: Option<&'a ash::Device>,
    module: vk::ShaderModule,
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    handle: vk::Pipeline,
    pool: vk::DescriptorPool,
    set: vk::DescriptorSet,
}

impl<'a> GlslPipeline<'a> {
    #[expect(clippy::field_reassign_with_default, reason = "a type with `Drop` cannot use `..`")]
    fn new(device: &'a ash::Device, code: &[u32], buffers: &[GlslBuffer<'_>]) -> Result<Self> {
        let ty = vk::DescriptorType::STORAGE_BUFFER;
        let stage = vk::ShaderStageFlags::COMPUTE;
        let count = buffers.len() as u32;
        let one = vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(ty)
            .descriptor_count(1)
            .stage_flags(stage);
        let bindings = Vec::from_iter((0..count).map(|index| one.binding(index)));
        let whole = |buffer: &GlslBuffer<'_>| {
            vk::DescriptorBufferInfo::default().buffer(buffer.handle).range(vk::WHOLE_SIZE)
        };
        let ranges = Vec::from_iter(buffers.iter().map(whole));
        let mut made = Self::default();
        made.device = Some(device);
        // SAFETY: the code is glslang's, for this layout, and all that an info points to outlives
        // its call.
        unsafe {
            made.module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)?;
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            made.set_layout = device.create_descriptor_set_layout(&info, None)?;
            let sets = [made.set_layout];
            let n = [vk::PushConstantRange::default().stage_flags(stage).size(4)];
            let info =
                vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&n);
            made.layout = device.create_pipeline_layout(&info, None)?;
            let entry = vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(made.module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(entry).layout(made.layout);
            made.handle = device
                .create_compute_pipelines(Default::default(), &[info], None)
                .map_err(|(_, why)| why)?[0];
            let sizes = [vk::DescriptorPoolSize { ty, descriptor_count: count }];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            made.pool = device.create_descriptor_pool(&info, None)?;
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(made.pool)
                .set_layouts(&sets);
            made.set = device.allocate_descriptor_sets(&info)?[0];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(made.set)
                .descriptor_type(ty)
                .buffer_info(&ranges);
            device.update_descriptor_sets(&[write], &[]);
        }
        Ok(made)
    }
}

impl Drop for GlslPipeline<'_> {
    fn drop(&mut self) {
        let Some(device) = self.device else { return };
        // SAFETY: nothing is pending.
        unsafe {
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_pipeline(self.handle, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
            device.destroy_shader_module(self.module, None);
        }
    }
}

struct VulkanJob<'a> {
    vulkan: &'a GlslRunner,
    problem: &'a Problem,
    pipeline: GlslPipeline<'a>,
    buffers: Vec<GlslBuffer<'a>>,
    /// A staging buffer with the output's initial values.
    staging: GlslBuffer<'a>,
}

impl VulkanJob<'_> {
    fn record(&self, device: &ash::Device, commands: vk::CommandBuffer, launches: usize) {
        let GlslPipeline { handle, layout, set, .. } = &self.pipeline;
        let [x, y] = self.problem.groups_for_shaders();
        // SAFETY: the command buffer is being recorded, and each kernel keeps to the sizes of its
        // problem.
        unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, *handle);
            device.cmd_bind_descriptor_sets(
                commands,
                vk::PipelineBindPoint::COMPUTE,
                *layout,
                0,
                &[*set],
                &[],
            );
            for _ in 0..launches {
                self.vulkan.barrier(Stage::COMPUTE_SHADER);
                let n = self.problem.n.to_ne_bytes();
                device.cmd_push_constants(commands, *layout, vk::ShaderStageFlags::COMPUTE, 0, &n);
                device.cmd_dispatch(commands, x, y, 1);
            }
        }
    }
}

impl Job for VulkanJob<'_> {
    fn run(&mut self, launches: usize) -> Result<()> {
        self.vulkan.submit(|device, commands| self.record(device, commands, launches))
    }

    fn timed(&mut self) -> Result<f64> {
        let GlslRunner { device, timestamps, seconds_per_tick, .. } = self.vulkan;
        let mut ticks = [0u64; 2];
        // SAFETY: the queue has timestamps, and both are reset, written and waited for.
        unsafe {
            self.vulkan.submit(|device, commands| {
                device.cmd_reset_query_pool(commands, *timestamps, 0, 2);
                device.cmd_write_timestamp(commands, Stage::BOTTOM_OF_PIPE, *timestamps, 0);
                self.record(device, commands, 1);
                device.cmd_write_timestamp(commands, Stage::BOTTOM_OF_PIPE, *timestamps, 1);
            })?;
            let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
            device.get_query_pool_results(*timestamps, 0, &mut ticks, flags)?;
        }
        Ok(ticks[1].saturating_sub(ticks[0]) as f64 * seconds_per_tick)
    }

    fn reset(&mut self) -> Result<()> {
        self.staging.copy_to(&self.buffers[self.problem.inputs.len()])
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        let mut staging =
            self.vulkan.buffer(self.staging.bytes, Kind::HOST_VISIBLE | Kind::HOST_COHERENT)?;
        self.buffers[self.problem.inputs.len()].copy_to(&staging)?;
        staging.mapped(|bytes| bytemuck::cast_slice(bytes).to_vec())
    }
}
