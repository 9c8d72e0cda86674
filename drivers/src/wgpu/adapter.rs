//! Finds the adapters, and what each can do.

use wgpu::{Backend, Backends, DeviceType, Features};

use super::WgpuDevice;
use super::context::WgpuContext;
use crate::markers::FenceMarkers;
use crate::{Adapter, Discovery, DriverDevice, Error, Result, lavapipe};
use petrary_target::{
    Atomics64, Batching, Capabilities, CodeFormat, DeviceInfo, DeviceKind, DeviceLimits,
    Instructions, SubGroups, TargetSpec, WgslTarget,
};

/// WGSL promises a function 8 KiB. Native drivers give more, and refuse what they cannot.
const PRIVATE_BYTES: u64 = 64 << 10;
const ARGUMENT_BYTES: u32 = 4096;
/// The largest buffer. An offset within a binding must fit one word.
const MAX_BUFFER_BYTES: u64 = 1 << 31;
/// The compute units that are assumed, since wgpu does not report them.
const USUAL_COMPUTE_UNITS: u32 = 16;
/// The features that `double` needs. It reaches memory as a 64-bit integer.
const F64: Features = Features::SHADER_F64.union(Features::SHADER_INT64);

enum WgpuOrigin {
    Adapter(wgpu::Adapter),
    Borrowed(wgpu::Device, wgpu::Queue),
}

struct WgpuAdapter {
    origin: WgpuOrigin,
    limits: wgpu::Limits,
    info: DeviceInfo,
}

pub(crate) fn discover() -> Result<Discovery> {
    let backends = Backends::VULKAN | Backends::METAL | Backends::DX12;
    let flags = wgpu::InstanceFlags::empty();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        flags,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let handles = pollster::block_on(instance.enumerate_adapters(backends));
    if handles.is_empty() {
        return Err(Error::Failed("wgpu found no device through Vulkan, Metal or DX12".into()));
    }
    let mut found = Discovery::default();
    for handle in handles {
        let about = handle.get_info();
        match check_driver(&about) {
            Ok(()) => found.adapters.push(Box::new(WgpuAdapter::new(handle))),
            Err(fault) => found.faulty.push(format!("{}: {fault}", about.name)),
        }
    }
    found.adapters.sort_by_key(|adapter| adapter.info().rank());
    Ok(found)
}

fn is_lavapipe(about: &wgpu::AdapterInfo) -> bool {
    about.driver == "llvmpipe"
}

/// Refuses a driver that gives wrong results.
fn check_driver(about: &wgpu::AdapterInfo) -> Result<()> {
    if is_lavapipe(about) {
        let major = about
            .driver_info
            .strip_prefix("Mesa ")
            .and_then(|version| version.split('.').next()?.parse().ok());
        lavapipe::check_version(major.unwrap_or(0))?;
    }
    Ok(())
}

/// Returns the number of buffers that a kernel may bind. Every kernel also binds the uniform with
/// its arguments, which on Metal counts towards the same limit.
fn storage_bindings(limits: &wgpu::Limits) -> u32 {
    let beside_the_uniform =
        limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1);
    limits.max_storage_buffers_per_shader_stage.min(beside_the_uniform)
}

/// Describes the sub-groups. wgpu cannot require a size, so the driver may choose any in its range.
fn sub_groups(about: &wgpu::AdapterInfo, limits: &wgpu::Limits, features: Features) -> SubGroups {
    let group_items = limits.max_compute_invocations_per_workgroup;
    if !features.contains(Features::SUBGROUP) {
        return SubGroups::none(group_items);
    }
    // On Metal, wgpu reports the range of all GPUs. Apple's own have 32 lanes.
    let is_apples = about.backend == Backend::Metal && about.name.starts_with("Apple");
    let sizes =
        if is_apples { [32; 2] } else { [about.subgroup_min_size, about.subgroup_max_size] };
    SubGroups::reported(sizes, group_items, limits.max_compute_workgroup_size_x)
}

/// Lowers the adapter's limits to those of the description, so that wgpu enforces them.
fn required_limits(offered: &wgpu::Limits, info: &DeviceInfo) -> wgpu::Limits {
    let limits = &info.limits;
    let [size_x, size_y, size_z] = limits.group_size;
    let bindings = limits.bindings.unwrap_or(offered.max_storage_buffers_per_shader_stage);
    wgpu::Limits {
        max_buffer_size: limits.memory_bytes,
        max_storage_buffer_binding_size: limits.allocation_bytes,
        max_storage_buffers_per_shader_stage: bindings,
        max_storage_buffers_in_vertex_stage: offered
            .max_storage_buffers_in_vertex_stage
            .min(bindings),
        max_storage_buffers_in_fragment_stage: offered
            .max_storage_buffers_in_fragment_stage
            .min(bindings),
        max_compute_workgroup_storage_size: info.target.local_bytes as u32,
        max_compute_invocations_per_workgroup: limits.group_items,
        max_compute_workgroup_size_x: size_x,
        max_compute_workgroup_size_y: size_y,
        max_compute_workgroup_size_z: size_z,
        max_compute_workgroups_per_dimension: limits.groups[0],
        ..offered.clone()
    }
}

/// Returns an adapter for a device that the program has opened itself.
pub fn borrow_wgpu_device(device: &wgpu::Device, queue: &wgpu::Queue) -> Box<dyn Adapter> {
    let origin = WgpuOrigin::Borrowed(device.clone(), queue.clone());
    Box::new(WgpuAdapter::described(
        origin,
        device.adapter_info(),
        device.limits(),
        device.features(),
    ))
}

impl WgpuAdapter {
    fn new(handle: wgpu::Adapter) -> Self {
        Self::described(
            WgpuOrigin::Adapter(handle.clone()),
            handle.get_info(),
            handle.limits(),
            handle.features(),
        )
    }

    fn described(
        origin: WgpuOrigin,
        about: wgpu::AdapterInfo,
        limits: wgpu::Limits,
        features: Features,
    ) -> Self {
        let buffer_bytes = limits
            .max_buffer_size
            .min(limits.max_storage_buffer_binding_size)
            .min(MAX_BUFFER_BYTES);
        let lavapipe = is_lavapipe(&about);
        let format = CodeFormat::Wgsl(WgslTarget {
            slots: Vec::new(),
            // lavapipe uses the processor's instruction. Metal's specification promises one
            // rounding, under fast maths too.
            fused_fma: lavapipe || about.backend == Backend::Metal,
            lavapipe,
        });
        let mut instructions = Instructions::of_format(&format);
        instructions.global_atomics.add_f32 = features.contains(Features::SHADER_FLOAT32_ATOMIC);
        let target = TargetSpec {
            sub_groups: sub_groups(&about, &limits, features),
            instructions,
            f64: features.contains(F64),
            atomics64: Atomics64::NONE,
            exact_division: lavapipe,
            local_bytes: limits.max_compute_workgroup_storage_size.into(),
            private_bytes: PRIVATE_BYTES,
            argument_bytes: ARGUMENT_BYTES,
            ..TargetSpec::modest(format)
        };
        let info = DeviceInfo {
            name: about.name,
            vendor_id: about.vendor,
            uuid: None,
            kind: match about.device_type {
                DeviceType::DiscreteGpu => DeviceKind::DiscreteGpu,
                DeviceType::IntegratedGpu => DeviceKind::IntegratedGpu,
                DeviceType::Cpu => DeviceKind::SoftwareGpu,
                DeviceType::VirtualGpu | DeviceType::Other => DeviceKind::Other,
            },
            driver_version: format!("{} {} {}", about.backend, about.driver, about.driver_info),
            api: format!("wgpu on {}", about.backend),
            target,
            limits: DeviceLimits {
                memory_bytes: limits.max_buffer_size,
                allocation_bytes: buffer_bytes / 4 * 4,
                private_bytes: PRIVATE_BYTES,
                bindings: Some(storage_bindings(&limits)),
                group_items: limits.max_compute_invocations_per_workgroup,
                group_size: [
                    limits.max_compute_workgroup_size_x,
                    limits.max_compute_workgroup_size_y,
                    limits.max_compute_workgroup_size_z,
                ],
                groups: [limits.max_compute_workgroups_per_dimension; 3],
                compute_units: USUAL_COMPUTE_UNITS,
            },
            capabilities: Capabilities {
                batching: Batching::WithoutLoops,
                loads_per_shape: true,
                ..Capabilities::default()
            },
        };
        Self { origin, limits, info }
    }
}

impl Adapter for WgpuAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self, info: &DeviceInfo) -> Result<Box<dyn DriverDevice>> {
        let handle = match &self.origin {
            WgpuOrigin::Adapter(handle) => handle,
            WgpuOrigin::Borrowed(device, queue) => {
                check_driver(&device.adapter_info())?;
                let context = WgpuContext::borrowed(device.clone(), queue.clone())?;
                return Ok(Box::new(WgpuDevice { context, markers: FenceMarkers::new() }));
            }
        };
        let f64 = if info.target.f64 { F64 } else { Features::empty() };
        let mut required_features = f64 | handle.features() & Features::TIMESTAMP_QUERY;
        required_features
            .set(Features::SHADER_FLOAT32_ATOMIC, info.target.instructions.global_atomics.add_f32);
        required_features.set(Features::SUBGROUP, info.target.sub_groups.size > 1);
        let wish = wgpu::DeviceDescriptor {
            required_features,
            required_limits: required_limits(&self.limits, info),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(handle.request_device(&wish))
            .map_err(|error| Error::Failed(error.to_string()))?;
        Ok(Box::new(WgpuDevice {
            context: WgpuContext::new(device, queue)?,
            markers: FenceMarkers::new(),
        }))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::io::Write;

    use super::*;

    /// Opens the first adapter, with limits that the test may lower.
    pub fn open(lower: impl FnOnce(&mut wgpu::Limits)) -> Option<(wgpu::Device, wgpu::Queue)> {
        let flags = wgpu::InstanceFlags::empty();
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let handles = pollster::block_on(instance.enumerate_adapters(Backends::all()));
        let Some(handle) = handles.iter().find(|handle| check_driver(&handle.get_info()).is_ok())
        else {
            assert!(std::env::var_os("PETRARY_TEST_REQUIRE").is_none(), "there is no wgpu device");
            // `eprintln!` would be captured by the test harness.
            _ = writeln!(std::io::stderr(), "skipped: there is no wgpu device");
            return None;
        };
        let mut required_limits = handle.limits();
        lower(&mut required_limits);
        let wish = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
        Some(pollster::block_on(handle.request_device(&wish)).unwrap())
    }

    #[test]
    fn a_kernel_with_every_binding_fits_metals_limits() {
        let Some((device, queue)) = open(|limits| {
            limits.max_storage_buffers_per_shader_stage =
                limits.max_storage_buffers_per_shader_stage.min(29);
            limits.max_storage_buffers_in_vertex_stage = 0;
            limits.max_storage_buffers_in_fragment_stage = 0;
            limits.max_buffers_and_acceleration_structures_per_shader_stage = 29;
        }) else {
            return;
        };
        let adapter = borrow_wgpu_device(&device, &queue);
        let bindings = adapter.info().limits.bindings.unwrap();
        let code = crate::KernelCode {
            bytes: b"@compute @workgroup_size(1) fn k() {}\n",
            entry: "k",
            bindings,
            shape: Some(crate::GroupShape { size: [1; 3], dynamic_local_bytes: 0 }),
            ..Default::default()
        };
        // SAFETY: the kernel does nothing.
        assert_eq!(unsafe { adapter.open(adapter.info()).unwrap().load(&code) }.err(), None);
    }
}
