//! Finds the adapters, and what each can do.

use wgpu::{Backends, DeviceType, Features};

use super::WgpuDevice;
use super::context::Context;
use crate::markers::Markers;
use crate::{Adapter, Device, DeviceInfo, DeviceKind, Discovery, Error, Format, Limits, Result, lavapipe};

/// WGSL promises a function 8 KiB. Native drivers give more, and refuse what they cannot.
const PRIVATE_BYTES: u64 = 64 << 10;
const ARGUMENT_BYTES: u32 = 4096;
/// An offset within a binding is one word.
const MOST_BUFFER_BYTES: u64 = 1 << 31;
/// wgpu does not say.
const USUAL_COMPUTE_UNITS: u32 = 16;
/// A `double` reaches memory through its bits.
const F64: Features = Features::SHADER_F64.union(Features::SHADER_INT64);

enum Origin {
    Adapter(wgpu::Adapter),
    Borrowed(wgpu::Device, wgpu::Queue),
}

struct WgpuAdapter {
    origin: Origin,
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
    let mut adapters: Vec<_> =
        pollster::block_on(instance.enumerate_adapters(backends)).into_iter().map(WgpuAdapter::new).collect();
    if adapters.is_empty() {
        return Err(Error::Failed("wgpu found no device through Vulkan, Metal or DX12".into()));
    }
    adapters.sort_by_key(|adapter| adapter.info.rank());
    Ok(Discovery {
        adapters: adapters.into_iter().map(|adapter| Box::new(adapter) as _).collect(),
        refused: Vec::new(),
    })
}

/// A device that the program has opened itself.
pub fn around_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Box<dyn Adapter> {
    let origin = Origin::Borrowed(device.clone(), queue.clone());
    Box::new(WgpuAdapter::described(origin, device.adapter_info(), device.limits(), device.features()))
}

impl WgpuAdapter {
    fn new(handle: wgpu::Adapter) -> Self {
        // For testing what the weakest adapters give; no part of the interface.
        let is_plain = std::env::var_os("PETRARY_TEST_WEBGPU_LIMITS").is_some();
        let (limits, features) = if is_plain { Default::default() } else { (handle.limits(), handle.features()) };
        Self::described(Origin::Adapter(handle.clone()), handle.get_info(), limits, features)
    }

    fn described(origin: Origin, about: wgpu::AdapterInfo, limits: wgpu::Limits, features: Features) -> Self {
        let buffer_bytes = limits.max_buffer_size.min(limits.max_storage_buffer_binding_size).min(MOST_BUFFER_BYTES);
        let mesa = about.driver_info.strip_prefix("Mesa ").and_then(|version| version.split('.').next()?.parse().ok());
        let lavapipe = about.driver == "llvmpipe";
        let old_lavapipe = lavapipe && mesa.unwrap_or(0) < lavapipe::FIRST_EXACT;
        let info = DeviceInfo {
            name: about.name,
            vendor_id: about.vendor,
            kind: match about.device_type {
                DeviceType::DiscreteGpu => DeviceKind::DiscreteGpu,
                DeviceType::IntegratedGpu => DeviceKind::IntegratedGpu,
                DeviceType::Cpu => DeviceKind::SoftwareGpu,
                DeviceType::VirtualGpu | DeviceType::Other => DeviceKind::Other,
            },
            driver_version: format!("{} {} {}", about.backend, about.driver, about.driver_info),
            format: Format::Wgsl { bindings: limits.max_storage_buffers_per_shader_stage, lavapipe, old_lavapipe },
            limits: Limits {
                memory_bytes: limits.max_buffer_size,
                allocation_bytes: buffer_bytes / 4 * 4,
                local_bytes: limits.max_compute_workgroup_storage_size.into(),
                private_bytes: PRIVATE_BYTES,
                argument_bytes: ARGUMENT_BYTES,
                group_items: limits.max_compute_invocations_per_workgroup,
                group_size: [
                    limits.max_compute_workgroup_size_x,
                    limits.max_compute_workgroup_size_y,
                    limits.max_compute_workgroup_size_z,
                ],
                groups: [limits.max_compute_workgroups_per_dimension; 3],
                compute_units: USUAL_COMPUTE_UNITS,
            },
            f64: features.contains(F64),
            global_atomics64: false,
            local_atomics64: false,
            loads_per_shape: true,
            warning: old_lavapipe.then(lavapipe::warning),
        };
        Self { origin, limits, info }
    }
}

impl Adapter for WgpuAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self) -> Result<Box<dyn Device>> {
        let handle = match &self.origin {
            Origin::Adapter(handle) => handle,
            Origin::Borrowed(device, queue) => {
                let context = Context::borrowed(device.clone(), queue.clone());
                return Ok(Box::new(WgpuDevice { context, markers: Markers::new() }));
            }
        };
        let f64 = if self.info.f64 { F64 } else { Features::empty() };
        let required_features = f64 | handle.features() & Features::TIMESTAMP_QUERY;
        let wish =
            wgpu::DeviceDescriptor { required_features, required_limits: self.limits.clone(), ..Default::default() };
        let (device, queue) =
            pollster::block_on(handle.request_device(&wish)).map_err(|error| Error::Failed(error.to_string()))?;
        Ok(Box::new(WgpuDevice { context: Context::new(device, queue), markers: Markers::new() }))
    }
}
