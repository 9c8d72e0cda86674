//! Finds the devices, and describes them.

use std::ffi::CStr;

use cudarc::driver::sys::CUdevice;
use cudarc::driver::sys::CUdevice_attribute_enum::*;

use super::CudaDevice;
use super::api::{CudaApi, api, output, version_name};
use super::context::CudaContext;
use crate::{Adapter, Discovery, DriverDevice, Error, Result};
use petrary_target::{Batching, Capabilities, DeviceInfo, DeviceKind, DeviceLimits, TargetSpec};

/// The oldest compute capability that PTX is written for.
const OLDEST_SM: u32 = 50;
/// The handle of CUDA's default stream.
const DEFAULT_STREAM: usize = 0;

struct CudaAdapter {
    api: &'static CudaApi,
    device: CUdevice,
    info: DeviceInfo,
}

impl Adapter for CudaAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self, _: &DeviceInfo) -> Result<Box<dyn DriverDevice>> {
        Ok(Box::new(CudaDevice::new(CudaContext::retain(self.api, self.device)?)?))
    }
}

pub fn discover() -> Result<Discovery> {
    let api = api()?;
    // SAFETY: the call writes its output.
    let count = unsafe { output(|count| api.cuDeviceGetCount(count)) }?;
    if count == 0 {
        return Err(Error::Failed("the CUDA driver reports no device".into()));
    }
    let mut found = Discovery::default();
    for ordinal in 0..count {
        match describe(api, ordinal) {
            Ok(adapter) => found.adapters.push(Box::new(adapter)),
            Err(error) => found.refused.push(format!("device {ordinal}: {error}")),
        }
    }
    Ok(found)
}

fn describe(api: &'static CudaApi, ordinal: i32) -> Result<CudaAdapter> {
    const PROHIBITED: u32 = 2;
    let mut name = [0u8; 256];
    // SAFETY: each call writes its output, and the name's last byte is left alone.
    let (device, memory_bytes, version) = unsafe {
        let device = output(|device| api.cuDeviceGet(device, ordinal))?;
        api.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device).check()?;
        let memory_bytes = output(|bytes| api.cuDeviceTotalMem_v2(bytes, device))?;
        (device, memory_bytes as u64, output(|version| api.cuDriverGetVersion(version))?)
    };
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
    let get = |attribute| {
        // SAFETY: the call writes its output.
        unsafe { output(|to| api.cuDeviceGetAttribute(to, attribute, device)) }.map(|it| it as u32)
    };
    let each = |[x, y, z]: [_; 3]| Ok([get(x)?, get(y)?, get(z)?]);

    let sm = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
        + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let faults = [
        (sm < OLDEST_SM, "has a compute capability below 5.0"),
        (get(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)? == 0, "has no unified addressing"),
        (
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)? == PROHIBITED,
            "is in the compute mode `prohibited`",
        ),
    ];
    if let Some((_, fault)) = faults.into_iter().find(|&(applies, _)| applies) {
        return Err(Error::Failed(format!("{name} {fault}")));
    }

    // Devices that cannot opt in to more shared memory report zero here.
    let opt_in = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    let compute_units = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let resident_threads = compute_units * get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
    let local_bytes = opt_in.max(get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?);
    let target = TargetSpec::ptx(sm, local_bytes.into());
    let limits = DeviceLimits {
        memory_bytes,
        allocation_bytes: memory_bytes,
        private_bytes: private_bytes(memory_bytes, resident_threads).min(target.private_bytes),
        bindings: None,
        group_items: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        group_size: each([
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        ])?,
        groups: each([
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        ])?,
        compute_units,
    };
    // SAFETY: the call writes its output.
    let uuid = unsafe { output(|uuid| api.cuDeviceGetUuid_v2(uuid, device)) }?;
    let integrated = get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
    let info = DeviceInfo {
        name,
        vendor_id: 0x10de,
        uuid: Some(uuid.bytes.map(|byte| byte.to_ne_bytes()[0])),
        kind: if integrated { DeviceKind::IntegratedGpu } else { DeviceKind::DiscreteGpu },
        driver_version: version_name(version),
        api: "cuda".into(),
        target,
        limits,
        capabilities: Capabilities {
            batching: Batching::Always,
            default_peer_stream: Some(DEFAULT_STREAM),
            ..Capabilities::default()
        },
    };
    Ok(CudaAdapter { api, device, info })
}

/// Returns the most private memory of one work-item. A launch of any size reserves that for every
/// thread that the GPU can hold at once.
fn private_bytes(memory_bytes: u64, resident_threads: u32) -> u64 {
    // An eighth is left for the context and for buffers.
    let each = memory_bytes / 8 * 7 / u64::from(resident_threads.max(1));
    each / 1024 * 1024
}
