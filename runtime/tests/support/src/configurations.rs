//! The test devices that are a real device with a restricted description. They reach the code that
//! other hardware would need.

use petrary::Device;
use petrary_target::forms::CpuForm;
use petrary_target::{CodeFormat, DeviceInfo, Instructions, SubGroups};

/// Returns the device in a configuration, or `None` if the hardware has no such configuration.
pub fn configure(device: &Device, configuration: &str) -> Option<Device> {
    match configuration {
        "cpu_avx2" => with_narrower_emitter(device, "avx2", 32),
        "cpu_portable" => with_narrower_emitter(device, "portable", 16),
        "cuda_variants" => Some(device.restricted(|info| info.target.variant_min_items = 1)),
        "vulkan_words" => Some(device.restricted(remove_narrow_storage)),
        "wgpu_webgpu_limits" => Some(device.restricted(apply_webgpu_limits)),
        _ => panic!("`{configuration}` has no description"),
    }
}

/// Returns `cpu` once for each form, which all its launches then take if they can.
pub fn in_every_form(device: &Device) -> Vec<(&'static str, Device)> {
    let in_form = |form| {
        device.restricted(|info| {
            let CodeFormat::Cpu(cpu) = &mut info.target.format else {
                panic!("{device} is not `cpu`")
            };
            cpu.form = Some(form);
        })
    };
    CpuForm::NAMED.map(|(name, form)| (name, in_form(form))).into()
}

/// `cpu` itself tests the widest emitter that the processor can run.
fn with_narrower_emitter(device: &Device, emitter: &str, vector_bytes: u32) -> Option<Device> {
    if device.limits().vector_bytes <= vector_bytes {
        return None;
    }
    Some(device.restricted(|info| {
        let CodeFormat::Cpu(cpu) = &mut info.target.format else { panic!("{device} is not `cpu`") };
        cpu.emitter = Some(emitter.into());
        cpu.lanes = None;
    }))
}

/// Removes 8-bit and 16-bit storage, correctly rounded division, and all optional instructions.
/// It also takes the workarounds for NVIDIA's driver, which are right on any device.
fn remove_narrow_storage(info: &mut DeviceInfo) {
    let CodeFormat::SpirV(spirv) = &mut info.target.format else { panic!("expected SPIR-V") };
    spirv.nvidia = true;
    spirv.storage8 = false;
    spirv.storage16 = false;
    spirv.sub_group_arithmetic = false;
    info.target.instructions = Instructions::default();
    info.target.exact_division = false;
}

/// Keeps to WebGPU's default limits and features, and trusts neither division nor `fma`. The size
/// of sub-groups is left open, as it is on Metal.
fn apply_webgpu_limits(info: &mut DeviceInfo) {
    let CodeFormat::Wgsl(wgsl) = &mut info.target.format else { panic!("expected WGSL") };
    wgsl.fused_fma = false;
    info.target.instructions = Instructions::of_format(&info.target.format);
    info.target.f64 = false;
    info.target.exact_division = false;
    info.target.local_bytes = 16 << 10;
    info.limits.bindings = Some(8);
    info.limits.memory_bytes = 256 << 20;
    info.limits.allocation_bytes = 128 << 20;
    info.limits.group_items = 256;
    info.target.sub_groups = SubGroups::reported([4, 64], 256, 256);
    info.limits.group_size = [256, 256, 64];
    info.limits.groups = [65_535; 3];
}
