//! Finds the devices of every platform, and describes them.

use opencl3::device::{self as cl, Device as ClDevice};
use opencl3::error_codes::{
    CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED,
};
use opencl3::platform::{Platform, get_platforms};

use super::{OpenClDevice, failed};
use crate::{Adapter, Discovery, DriverDevice, Error, Result};
use petrary_target::{
    Atomics64, Batching, Capabilities, CodeFormat, DeviceInfo, DeviceKind, DeviceLimits,
    Instructions, NarrowFloatInstructions, SubGroups, TargetSpec,
};

pub struct OpenClAdapter {
    pub device: ClDevice,
    pub build_options: &'static str,
    pub is_pocl: bool,
    pub info: DeviceInfo,
}

impl Adapter for OpenClAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self, _: &DeviceInfo) -> Result<Box<dyn DriverDevice>> {
        Ok(Box::new(OpenClDevice::new(self)?))
    }
}

pub fn discover() -> Result<Discovery> {
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Err(Error::Failed(
                "the OpenCL loader (libOpenCL, OpenCL.dll) is not installed".into(),
            ));
        }
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
        other => other.map_err(failed("clGetPlatformIDs"))?,
    };
    let mut found = Discovery::default();
    // Petrary's own platform is left out, since it would lead back to this driver.
    let (own, mut platforms): (Vec<_>, Vec<_>) = platforms
        .into_iter()
        .partition(|platform| platform.name().is_ok_and(|name| name.contains("Petrary")));
    if !own.is_empty() && platforms.is_empty() {
        platforms = super::vendors::platforms(&mut found.refused);
    }
    for (index, platform) in platforms.iter().enumerate() {
        if let Err(error) = search(platform, &mut found) {
            found.refused.push(format!("platform {index}: {error}"));
        }
    }
    if found.adapters.is_empty() && found.refused.is_empty() {
        return Err(Error::Failed("no OpenCL platform with a device is installed".into()));
    }
    Ok(found)
}

fn search(platform: &Platform, found: &mut Discovery) -> Result<()> {
    let version = platform.version().map_err(failed("clGetPlatformInfo"))?;
    let devices = match platform.get_devices(cl::CL_DEVICE_TYPE_ALL) {
        Err(ClError(CL_DEVICE_NOT_FOUND)) => Vec::new(),
        other => other.map_err(failed("clGetDeviceIDs"))?,
    };
    for device in devices.into_iter().map(ClDevice::new) {
        let adapter = match unusable_reason(device) {
            Ok(Some(fault)) => Err(fault.to_owned()),
            other => other
                .and_then(|_| describe(device, &version))
                .map_err(|it| failed("clGetDeviceInfo")(it).to_string()),
        };
        match adapter {
            Ok(adapter) => found.adapters.push(Box::new(adapter)),
            Err(reason) => found
                .refused
                .push(format!("{}: {reason}", device.name().unwrap_or_default().trim())),
        }
    }
    Ok(())
}

/// Returns why the device cannot run our code, if it cannot.
fn unusable_reason(device: ClDevice) -> opencl3::Result<Option<&'static str>> {
    let version = device.version()?;
    if version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") {
        return Ok(Some("it is older than OpenCL 1.2"));
    }
    let has_long =
        device.profile()? == "FULL_PROFILE" || device.extensions()?.contains("cles_khr_int64");
    let faults = [
        (!device.available()?, "it is not available"),
        (!device.compiler_available()?, "it has no compiler"),
        (!device.endian_little()?, "it is big-endian"),
        (!has_long, "it has no 64-bit integers"),
    ];
    Ok(faults.into_iter().find_map(|(applies, fault)| applies.then_some(fault)))
}

/// Returns the instructions for `half`, given the device's `CL_DEVICE_HALF_FP_CONFIG`. Without
/// them, the code still converts with `vload_half` and `vstore_half`.
fn half_instructions(config: cl::cl_device_fp_config) -> NarrowFloatInstructions {
    let needed = cl::CL_FP_DENORM | cl::CL_FP_INF_NAN | cl::CL_FP_ROUND_TO_NEAREST;
    if config & needed != needed {
        return NarrowFloatInstructions::default();
    }
    NarrowFloatInstructions { fma: config & cl::CL_FP_FMA != 0, ..NarrowFloatInstructions::ALL }
}

/// Describes the sub-groups. The code is written for one size, so they are used only if it can
/// require that.
fn sub_groups(device: ClDevice, limits: &DeviceLimits, has: impl Fn(&str) -> bool) -> SubGroups {
    const CL_DEVICE_SUB_GROUP_SIZES_INTEL: cl::cl_device_info = 0x4108;
    let needed = [
        "cl_intel_required_subgroup_size",
        "cl_intel_subgroups",
        "cl_khr_subgroup_ballot",
        "cl_khr_subgroup_shuffle",
    ];
    // Intel's CPU driver still lists them without its vectoriser, but then builds no such kernel.
    let lacks_vectoriser = has("cl_intel_vec_len_hint")
        && std::env::var("CL_CONFIG_USE_VECTORIZER")
            .is_ok_and(|it| it.eq_ignore_ascii_case("false"));
    let sizes = if needed.into_iter().all(has) && !lacks_vectoriser {
        device.get_data(CL_DEVICE_SUB_GROUP_SIZES_INTEL).unwrap_or_default()
    } else {
        Vec::new()
    };
    // Intel's GPUs and processors all run 16 lanes well.
    let sizes = sizes.as_chunks().0.iter().copied().map(usize::from_ne_bytes);
    let size = sizes.min_by_key(|size| size.abs_diff(16)).unwrap_or(1) as u32;
    SubGroups::reported([size; 2], limits.group_items, limits.group_size[0])
}

fn describe(device: ClDevice, platform_version: &str) -> opencl3::Result<OpenClAdapter> {
    let narrow = |size: usize| u32::try_from(size).unwrap_or(u32::MAX);
    let sizes = device.max_work_item_sizes()?;
    let group_size =
        [0, 1, 2].map(|dimension| sizes.get(dimension).map_or(1, |&size| narrow(size)));
    let kind = match device.dev_type()? {
        bits if bits & cl::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        bits if bits & cl::CL_DEVICE_TYPE_GPU == 0 => DeviceKind::Other,
        _ if device.host_unified_memory().unwrap_or(false) => DeviceKind::IntegratedGpu,
        _ => DeviceKind::DiscreteGpu,
    };
    let limits = DeviceLimits {
        memory_bytes: device.global_mem_size()?,
        allocation_bytes: device.max_mem_alloc_size()?,
        // OpenCL has no query for private memory.
        private_bytes: 128 << 10,
        bindings: None,
        group_items: narrow(device.max_work_group_size()?),
        group_size,
        // OpenCL has no query for the number of groups. Many drivers count work-items in 32 bits,
        // and GPUs count groups in y and z in 16.
        groups: [i32::MAX as u32 / group_size[0].max(1), 65535, 65535],
        compute_units: device.max_compute_units()?,
    };
    let extensions = device.extensions()?;
    let has = |extension: &str| extensions.split(' ').any(|name| name == extension);
    let atomics64 = has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics");
    let exact_division = device.single_fp_config()? & cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
    let f16 = half_instructions(if has("cl_khr_fp16") {
        device.half_fp_config().unwrap_or(0)
    } else {
        0
    });
    let is_pocl = platform_version.to_ascii_lowercase().contains("pocl");
    // PoCL 7 lists the extensions for sub-groups, but gives wrong results with them.
    let sub_groups = sub_groups(device, &limits, |extension| !is_pocl && has(extension));
    let target = TargetSpec {
        f64: has("cl_khr_fp64"),
        atomics64: if atomics64 { Atomics64::ALL } else { Atomics64::NONE },
        // OpenCL promises nothing for `native_*`. GPUs use the instructions that Vulkan bounds;
        // Intel's processors keep only 12 bits.
        quick_maths: matches!(kind, DeviceKind::DiscreteGpu | DeviceKind::IntegratedGpu),
        exact_division,
        sub_groups,
        instructions: Instructions { f16, ..Instructions::default() },
        local_bytes: device.local_mem_size()?,
        private_bytes: limits.private_bytes,
        // The pointer to dynamic local memory takes 8 bytes.
        argument_bytes: narrow(device.max_parameter_size()?).min(4096).saturating_sub(8),
        ..TargetSpec::modest(CodeFormat::OpenClC)
    };
    let info = DeviceInfo {
        name: device.name()?.trim().to_owned(),
        kind,
        vendor_id: device.vendor_id()?,
        uuid: has("cl_khr_device_uuid").then(|| device.uuid_khr().ok()).flatten(),
        driver_version: format!("{} ({})", device.driver_version()?, platform_version.trim()),
        api: "opencl".into(),
        target,
        limits,
        capabilities: Capabilities {
            batching: Batching::WithoutLoops,
            has_binaries: true,
            enforces_group_size: true,
            ..Capabilities::default()
        },
    };
    // Warnings about generated code help nobody, and some drivers print them.
    let build_options = if exact_division {
        "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
    } else {
        "-cl-std=CL1.2 -w"
    };
    Ok(OpenClAdapter { device, build_options, is_pocl, info })
}
