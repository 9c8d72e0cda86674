//! An open device, which lives for as long as anything made from it.

use ash::vk;
use parking_lot::Mutex;

use super::adapter::VulkanAdapter;
use super::failed;
use crate::{Limits, Result};

pub(super) struct Context {
    pub instance: &'static ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub limits: Limits,
    pub device: ash::Device,
    pub queue_family: u32,
    pub queue: Mutex<vk::Queue>,
}

impl Context {
    /// Enables every feature that the adapter's description lets code use.
    pub fn new(adapter: &VulkanAdapter) -> Result<Self> {
        let &VulkanAdapter { instance, physical, properties, queue_family, ref features, ref info, .. } = adapter;
        let features10 = vk::PhysicalDeviceFeatures::default().shader_int64(true).shader_float64(info.f64);
        let mut features11 =
            vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(features.storage16);
        let mut features12 = vk::PhysicalDeviceVulkan12Features::default()
            .buffer_device_address(true)
            .timeline_semaphore(true)
            .vulkan_memory_model(true)
            .storage_buffer8_bit_access(features.storage8)
            .shader_buffer_int64_atomics(info.global_atomics64)
            .shader_shared_int64_atomics(info.local_atomics64);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
        let portability = adapter.portability_subset.then_some(ash::khr::portability_subset::NAME.as_ptr());
        let create = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(portability.as_slice())
            .enabled_features(&features10)
            .push_next(&mut features11)
            .push_next(&mut features12);
        // SAFETY: the device has all that is asked for, and all that `create` points to outlives the call.
        let device = unsafe { instance.create_device(physical, &create, None) }.map_err(failed("vkCreateDevice"))?;
        // SAFETY: this queue was just created.
        let queue = Mutex::new(unsafe { device.get_device_queue(queue_family, 0) });
        Ok(Self { instance, physical, properties, limits: info.limits, device, queue_family, queue })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every object of the device holds the context, so all are gone, and their timelines have finished.
        unsafe { self.device.destroy_device(None) }
    }
}
