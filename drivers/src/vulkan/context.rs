//! An open device, which lives for as long as anything made from it.

use ash::vk;

use super::adapter::VulkanAdapter;
use super::failed;
use super::floats::{FmaFeatures, SHADER_FMA};
use super::instructions::InstructionFeatures;
use super::sub_groups::{SubGroupReport, SubGroupSupport};
use crate::sync::Mutex;
use crate::{Error, MAX_STREAMS, Result};
use petrary_target::{CodeFormat, DeviceInfo, DeviceLimits};

/// The logical device and its queues.
pub(super) struct VulkanContext {
    pub instance: &'static ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub limits: DeviceLimits,
    pub sub_groups: SubGroupSupport,
    pub device: ash::Device,
    pub queue_family: u32,
    pub queues: Vec<Mutex<vk::Queue>>,
    /// The valid bits of a timestamp; zero if the queues have no timestamps.
    pub timestamp_bits: u32,
}

impl VulkanContext {
    pub fn new(adapter: &VulkanAdapter, info: &DeviceInfo) -> Result<Self> {
        let &VulkanAdapter {
            instance,
            physical,
            properties,
            queue_family,
            family,
            ref enabled,
            sub_groups,
            ..
        } = adapter;
        let (features10, mut features11, mut features12) = *enabled;
        let CodeFormat::SpirV(optional) = &info.target.format else {
            return Err(Error::Failed("a Vulkan device runs only SPIR-V".into()));
        };
        features11.storage_buffer16_bit_access = optional.storage16.into();
        features12.storage_buffer8_bit_access = optional.storage8.into();
        let priorities =
            &[1.0; MAX_STREAMS + 1][..(family.queue_count as usize).min(MAX_STREAMS + 1)];
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(queue_family)
            .queue_priorities(priorities)];
        let mut create = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&features10)
            .push_next(&mut features11)
            .push_next(&mut features12);
        let mut extensions = Vec::new();
        if adapter.portability_subset {
            extensions.push(ash::khr::portability_subset::NAME.as_ptr());
        }
        let widths = [optional.f16, optional.f32, optional.f64].map(|width| width.khr_fma);
        let mut fma = FmaFeatures::new(widths);
        if widths.contains(&true) {
            extensions.push(SHADER_FMA.as_ptr());
            create = create.push_next(&mut fma);
        }
        let mut instructions = InstructionFeatures::needed_for(&info.target.instructions);
        create = instructions.enable(create, &mut extensions);
        let mut sub_group_features = SubGroupReport::default();
        create = sub_group_features.enable(sub_groups, create, &mut extensions);
        let create = create.enabled_extension_names(&extensions);
        // SAFETY: the device has all that is asked for, and all that `create` points to outlives
        // the call.
        let device = unsafe { instance.create_device(physical, &create, None) }
            .map_err(failed("vkCreateDevice"))?;
        // SAFETY: these queues were just created.
        let queue = |index| Mutex::new(unsafe { device.get_device_queue(queue_family, index) });
        let queues = (0..priorities.len() as u32).map(queue).collect();
        let timestamp_bits = family.timestamp_valid_bits;
        Ok(Self {
            instance,
            physical,
            properties,
            limits: info.limits,
            sub_groups,
            device,
            queue_family,
            queues,
            timestamp_bits,
        })
    }
}

impl Drop for VulkanContext {
    fn drop(&mut self) {
        // SAFETY: every object of the device holds the context, so all are gone, and their
        // timelines have finished.
        unsafe { self.device.destroy_device(None) }
    }
}
