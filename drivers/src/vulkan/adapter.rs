//! Finds the devices, and what each can do.

use std::ffi::{CStr, FromBytesUntilNulError};

use ash::vk;

use super::context::VulkanContext;
use super::floats::{FloatReport, FmaFeatures, SHADER_FMA};
use super::instructions::InstructionFeatures;
use super::sub_groups::{SubGroupReport, SubGroupSupport};
use super::{VulkanDevice, failed};
use crate::fork::PerProcess;
use crate::{Adapter, Discovery, DriverDevice, Error, Result, lavapipe};
use petrary_target::{
    Atomics64, Batching, Capabilities, CodeFormat, DeviceInfo, DeviceKind, DeviceLimits,
    Instructions, SpirVTarget, TargetSpec,
};

/// Vulkan states no limit. This much fits the scratch memory of every vendor's hardware at its
/// widest subgroup.
const PRIVATE_BYTES: u64 = 64 << 10;
/// Some drivers offer kilobytes of push constants, which are then no quicker than a buffer.
const MAX_ARGUMENT_BYTES: u32 = 256;
/// The compute units that are assumed for a GPU that does not report them.
const USUAL_COMPUTE_UNITS: u32 = 16;

pub(crate) fn discover() -> Result<Discovery> {
    let instance = instance()?;
    // SAFETY: the instance is never destroyed.
    let devices = match unsafe { instance.enumerate_physical_devices() } {
        // The loader gives this error when none of the installed drivers finds its hardware.
        Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
        other => other.map_err(failed("vkEnumeratePhysicalDevices"))?,
    };
    if devices.is_empty() {
        return Err(Error::Failed("no installed Vulkan driver found a device".into()));
    }
    let mut found = Discovery::default();
    for physical in devices {
        // SAFETY: the device belongs to the instance.
        let properties = unsafe { instance.get_physical_device_properties(physical) };
        let name = text(properties.device_name_as_c_str());
        if let Err(fault) = check_driver(&properties) {
            found.faulty.push(format!("{name}: {fault}"));
            continue;
        }
        match VulkanAdapter::new(instance, physical, properties) {
            Ok(adapter) => found.adapters.push(Box::new(adapter)),
            Err(reason) => found.refused.push(format!("{name}: {reason}")),
        }
    }
    found.adapters.sort_by_key(|adapter| adapter.info().rank());
    Ok(found)
}

/// Refuses a driver that gives wrong results. The oldest lavapipes cannot be asked for a driver's
/// id.
fn check_driver(properties: &vk::PhysicalDeviceProperties) -> Result<()> {
    let is_mesa = properties.vendor_id == vk::VendorId::MESA.as_raw() as u32;
    if is_mesa && properties.device_type == vk::PhysicalDeviceType::CPU {
        lavapipe::check_version(vk::api_version_major(properties.driver_version))?;
    }
    Ok(())
}

/// Returns the process's one instance. It is never destroyed, since not all drivers survive being
/// unloaded.
fn instance() -> Result<&'static ash::Instance> {
    static LOADED: PerProcess<Result<(ash::Entry, ash::Instance)>> = PerProcess::new();
    LOADED.get_or_init(create_instance).as_ref().map(|(_, instance)| instance).map_err(Error::clone)
}

fn create_instance() -> Result<(ash::Entry, ash::Instance)> {
    // SAFETY: this runs the initialisers of the system's Vulkan loader, which is trusted.
    let entry = unsafe { ash::Entry::load() }.map_err(|error| {
        Error::Failed(format!("the Vulkan loader could not be opened: {error}"))
    })?;
    // SAFETY: the loader is open.
    let version = unsafe { entry.try_enumerate_instance_version() }
        .map_err(failed("vkEnumerateInstanceVersion"))?;
    if version.is_none_or(|version| version < vk::API_VERSION_1_2) {
        return Err(Error::Failed("the Vulkan loader is older than version 1.2".into()));
    }
    // SAFETY: the loader is open.
    let offered = unsafe { entry.enumerate_instance_extension_properties(None) }
        .map_err(failed("vkEnumerateInstanceExtensionProperties"))?;

    let application =
        vk::ApplicationInfo::default().engine_name(c"Petrary").api_version(vk::API_VERSION_1_2);
    let mut info = vk::InstanceCreateInfo::default().application_info(&application);
    // Drivers that are layered on another API are listed only on request.
    let portability = [ash::khr::portability_enumeration::NAME.as_ptr()];
    if offers(&offered, ash::khr::portability_enumeration::NAME) {
        info = info
            .flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR)
            .enabled_extension_names(&portability);
    }
    // SAFETY: all that `info` points to outlives the call.
    match unsafe { entry.create_instance(&info, None) } {
        Ok(instance) => Ok((entry, instance)),
        Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => {
            Err(Error::Failed("no Vulkan driver is installed".into()))
        }
        Err(other) => Err(failed("vkCreateInstance")(other)),
    }
}

type EnabledFeatures = (
    vk::PhysicalDeviceFeatures,
    vk::PhysicalDeviceVulkan11Features<'static>,
    vk::PhysicalDeviceVulkan12Features<'static>,
);

pub(super) struct VulkanAdapter {
    pub instance: &'static ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub queue_family: u32,
    pub family: vk::QueueFamilyProperties,
    /// Whether the device is layered on another API. Opening it must then enable
    /// `VK_KHR_portability_subset`.
    pub portability_subset: bool,
    pub enabled: EnabledFeatures,
    pub sub_groups: SubGroupSupport,
    pub info: DeviceInfo,
}

impl Adapter for VulkanAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self, info: &DeviceInfo) -> Result<Box<dyn DriverDevice>> {
        Ok(Box::new(VulkanDevice::new(VulkanContext::new(self, info)?)?))
    }

    /// Only lavapipe restarts: each instance of it has threads of its own, and no state in the
    /// operating system.
    fn restarts_after_fork(&self) -> bool {
        self.properties.vendor_id == vk::VendorId::MESA.as_raw() as u32
            && self.info.kind == DeviceKind::SoftwareGpu
    }
}

impl VulkanAdapter {
    /// Describes a device. The error says why the device cannot be used.
    pub fn new(
        instance: &'static ash::Instance,
        physical: vk::PhysicalDevice,
        properties: vk::PhysicalDeviceProperties,
    ) -> Result<Self> {
        let version = properties.api_version;
        if version < vk::API_VERSION_1_2 {
            let major = vk::api_version_major(version);
            let minor = vk::api_version_minor(version);
            return Err(Error::Failed(format!(
                "its driver has Vulkan {major}.{minor}, and 1.2 is needed"
            )));
        }
        let report = PhysicalDeviceReport::new(instance, physical)?;
        let missing = report.missing_features();
        if !missing.is_empty() {
            return Err(Error::Failed(format!("it lacks {}", missing.join(", "))));
        }
        // SAFETY: the device belongs to the instance.
        let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
        let computing = (0..)
            .zip(families)
            .filter(|(_, family)| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let fullest = computing.min_by_key(|(_, family)| std::cmp::Reverse(family.queue_count));
        let (queue_family, family) =
            fullest.ok_or_else(|| Error::Failed("it has no compute queue".into()))?;

        let driver = &report.properties12;
        let sub_groups = report.sub_groups.support(&report.properties11, &properties.limits);
        let cache_uuid = u128::from_be_bytes(properties.pipeline_cache_uuid);
        let info = DeviceInfo {
            name: text(properties.device_name_as_c_str()),
            vendor_id: properties.vendor_id,
            uuid: Some(report.properties11.device_uuid),
            kind: match properties.device_type {
                vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::DiscreteGpu,
                vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::IntegratedGpu,
                vk::PhysicalDeviceType::CPU => DeviceKind::SoftwareGpu,
                _ => DeviceKind::Other,
            },
            driver_version: format!(
                "{} {} ({:x}-{cache_uuid:032x})",
                text(driver.driver_name_as_c_str()),
                text(driver.driver_info_as_c_str()),
                properties.driver_version,
            ),
            api: "vulkan".into(),
            target: report.target(&properties, sub_groups),
            limits: report.limits(&properties),
            capabilities: Capabilities {
                batching: Batching::WithoutLoops,
                loads_per_shape: true,
                has_binaries: true,
                ..Capabilities::default()
            },
        };
        let portability_subset = offers(&report.extensions, ash::khr::portability_subset::NAME);
        let enabled = report.enabled();
        Ok(Self {
            instance,
            physical,
            properties,
            queue_family,
            family,
            portability_subset,
            enabled,
            sub_groups,
            info,
        })
    }
}

/// The features and properties that a device of Vulkan 1.2 or later reports.
#[derive(Default)]
struct PhysicalDeviceReport {
    extensions: Vec<vk::ExtensionProperties>,
    memory: vk::PhysicalDeviceMemoryProperties,
    features: vk::PhysicalDeviceFeatures,
    features11: vk::PhysicalDeviceVulkan11Features<'static>,
    features12: vk::PhysicalDeviceVulkan12Features<'static>,
    properties11: vk::PhysicalDeviceVulkan11Properties<'static>,
    properties12: vk::PhysicalDeviceVulkan12Properties<'static>,
    // These stay zero where the device lacks their extension.
    fma: FmaFeatures,
    instructions: InstructionFeatures,
    sub_groups: SubGroupReport,
    maintenance4: vk::PhysicalDeviceMaintenance4Properties<'static>,
    nvidia: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV<'static>,
    amd: vk::PhysicalDeviceShaderCoreProperties2AMD<'static>,
}

impl PhysicalDeviceReport {
    fn new(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Result<Self> {
        let mut report = Self {
            // SAFETY: the device belongs to the instance.
            extensions: unsafe { instance.enumerate_device_extension_properties(physical) }
                .map_err(failed("vkEnumerateDeviceExtensionProperties"))?,
            // SAFETY: the device belongs to the instance.
            memory: unsafe { instance.get_physical_device_memory_properties(physical) },
            ..Self::default()
        };
        let mut features = vk::PhysicalDeviceFeatures2::default()
            .push_next(&mut report.features11)
            .push_next(&mut report.features12);
        if offers(&report.extensions, SHADER_FMA) {
            features = features.push_next(&mut report.fma);
        }
        features = report.instructions.ask(features, |name| offers(&report.extensions, name));
        let mut properties = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut report.properties11)
            .push_next(&mut report.properties12);
        if offers(&report.extensions, ash::khr::maintenance4::NAME) {
            properties = properties.push_next(&mut report.maintenance4);
        }
        if offers(&report.extensions, ash::nv::shader_sm_builtins::NAME) {
            properties = properties.push_next(&mut report.nvidia);
        }
        if offers(&report.extensions, ash::amd::shader_core_properties2::NAME) {
            properties = properties.push_next(&mut report.amd);
        }
        (features, properties) =
            report.sub_groups.ask(features, properties, |name| offers(&report.extensions, name));
        // SAFETY: the device knows every structure in the chains, whose links nothing follows
        // afterwards.
        unsafe {
            instance.get_physical_device_features2(physical, &mut features);
            instance.get_physical_device_properties2(physical, &mut properties);
        }
        report.features = features.features;
        Ok(report)
    }

    /// Returns the features to enable: those that our code may use, and those that other compilers'
    /// code usually does.
    fn enabled(&self) -> EnabledFeatures {
        macro_rules! offered {
            ($from:expr, $ty:ident: $($field:ident)*) => {
                vk::$ty { $($field: $from.$field,)* ..Default::default() }
            };
        }
        let features11 = offered!(self.features11, PhysicalDeviceVulkan11Features:
            uniform_and_storage_buffer16_bit_access storage_push_constant16 variable_pointers
            variable_pointers_storage_buffer);
        let features12 = offered!(self.features12, PhysicalDeviceVulkan12Features:
            buffer_device_address timeline_semaphore vulkan_memory_model
            vulkan_memory_model_device_scope shader_buffer_int64_atomics shader_shared_int64_atomics
            shader_int8 shader_float16 scalar_block_layout uniform_buffer_standard_layout
            uniform_and_storage_buffer8_bit_access storage_push_constant8
            shader_subgroup_extended_types);
        let features10 = offered!(self.features, PhysicalDeviceFeatures:
            shader_int16 shader_int64 shader_float64);
        (features10, features11, features12)
    }

    fn missing_features(&self) -> Vec<&'static str> {
        let needed = [
            ("bufferDeviceAddress", self.features12.buffer_device_address),
            ("shaderInt64", self.features.shader_int64),
            ("timelineSemaphore", self.features12.timeline_semaphore),
            ("vulkanMemoryModel", self.features12.vulkan_memory_model),
        ];
        needed
            .into_iter()
            .filter(|&(_, present)| present == vk::FALSE)
            .map(|(name, _)| name)
            .collect()
    }

    fn floats(&self) -> FloatReport<'_> {
        FloatReport {
            properties: &self.properties12,
            fma: &self.fma,
            has_f16: self.features12.shader_float16 == vk::TRUE,
            has_f64: self.features.shader_float64 == vk::TRUE,
            has_shading_rate: offers(&self.extensions, ash::khr::fragment_shading_rate::NAME),
        }
    }

    fn optional_features(&self, sub_groups: SubGroupSupport) -> SpirVTarget {
        let [f32, f64] = self.floats().features();
        SpirVTarget {
            storage8: self.features12.storage_buffer8_bit_access == vk::TRUE,
            storage16: self.features11.storage_buffer16_bit_access == vk::TRUE,
            f16: self.floats().f16_features(),
            f32,
            f64,
            sub_group_arithmetic: sub_groups.has_arithmetic,
            maximal_reconvergence: sub_groups.has_maximal_reconvergence,
            lavapipe: self.properties12.driver_id == vk::DriverId::MESA_LLVMPIPE,
            nvidia: self.properties12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY,
        }
    }

    fn target(
        &self,
        properties: &vk::PhysicalDeviceProperties,
        sub_groups: SubGroupSupport,
    ) -> TargetSpec {
        let features = self.optional_features(sub_groups);
        TargetSpec {
            sub_groups: sub_groups.description,
            f64: self.features.shader_float64 == vk::TRUE,
            atomics64: Atomics64 {
                global: self.features12.shader_buffer_int64_atomics == vk::TRUE,
                local: self.features12.shader_shared_int64_atomics == vk::TRUE,
            },
            instructions: Instructions {
                f16: self.floats().f16_instructions(),
                ..self.instructions.instructions()
            },
            // lavapipe divides with the processor's instructions.
            exact_division: features.lavapipe,
            local_bytes: properties.limits.max_compute_shared_memory_size.into(),
            private_bytes: PRIVATE_BYTES,
            argument_bytes: properties.limits.max_push_constants_size.min(MAX_ARGUMENT_BYTES),
            ..TargetSpec::modest(CodeFormat::SpirV(features))
        }
    }

    fn limits(&self, properties: &vk::PhysicalDeviceProperties) -> DeviceLimits {
        let limits = &properties.limits;
        let heaps = self.memory.memory_heaps_as_slice().iter();
        let local_heaps =
            heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let memory_bytes = local_heaps.map(|heap| heap.size).max().unwrap_or(0);
        let bounds = [
            memory_bytes,
            self.properties11.max_memory_allocation_size,
            self.maintenance4.max_buffer_size,
        ];
        let stated_units = self.nvidia.shader_sm_count.max(self.amd.active_compute_unit_count);
        DeviceLimits {
            memory_bytes,
            // The limit is rounded down, so that a buffer's padding cannot take it past the bound.
            allocation_bytes: bounds.into_iter().filter(|&bytes| bytes != 0).min().unwrap_or(0)
                & !0xffff,
            private_bytes: PRIVATE_BYTES,
            bindings: None,
            group_items: limits.max_compute_work_group_invocations,
            group_size: limits.max_compute_work_group_size,
            groups: limits.max_compute_work_group_count,
            compute_units: match (stated_units, properties.device_type) {
                (0, vk::PhysicalDeviceType::CPU) => {
                    std::thread::available_parallelism().map_or(1, |n| n.get() as u32)
                }
                (0, _) => USUAL_COMPUTE_UNITS,
                (stated, _) => stated,
            },
        }
    }
}

fn offers(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

fn text(name: std::result::Result<&CStr, FromBytesUntilNulError>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
pub(super) mod tests {
    use std::io::Write;

    use super::*;

    /// The validation layer loses track of objects if a device opens or closes while another is in
    /// use.
    pub static TURN: crate::sync::Mutex<()> = crate::sync::Mutex::new(());

    /// Returns the usable devices, for tests that look inside the driver.
    pub fn adapters() -> Vec<VulkanAdapter> {
        let mut adapters = Vec::new();
        if let Ok(instance) = instance() {
            // SAFETY: the instance is never destroyed.
            for physical in unsafe { instance.enumerate_physical_devices() }.unwrap_or_default() {
                // SAFETY: the device belongs to the instance.
                let properties = unsafe { instance.get_physical_device_properties(physical) };
                if check_driver(&properties).is_ok() {
                    adapters.extend(VulkanAdapter::new(instance, physical, properties));
                }
            }
        }
        if adapters.is_empty() {
            assert!(
                std::env::var_os("PETRARY_TEST_REQUIRE").is_none(),
                "there is no Vulkan device"
            );
            // `eprintln!` would be captured by the test harness.
            _ = writeln!(std::io::stderr(), "skipped: there is no Vulkan device");
        }
        adapters
    }

    #[test]
    fn missing_features_are_named() {
        let mut report = PhysicalDeviceReport::default();
        report.features12 = report.features12.timeline_semaphore(true).vulkan_memory_model(true);
        assert_eq!(report.missing_features(), ["bufferDeviceAddress", "shaderInt64"]);
    }
}
