//! The devices, and `clGetDeviceInfo`.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use opencl_sys::*;
use petrary::fork::PerProcess;
use petrary::{DeviceKind, Limits};

use crate::c::{
    ClId, ClObject, InPointer, InfoValue, OutPointer, OwnedHandle, create_for_good, named_versions,
    version,
};
use crate::platform::{self, ClPlatform, PLATFORM};
use crate::program::il;
use crate::{Result, event, image, numbers, pipe, require, sub_groups, svm, uuid};

/// The alignment of a sub-buffer's origin.
pub const BUFFER_ALIGN: usize = 128;
pub const USUAL_QUEUE_BYTES: u32 = 16 << 20;
pub const MAX_QUEUE_BYTES: u32 = 64 << 20;
pub const HOST_QUEUE_FLAGS: u64 =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

pub struct ClDevice {
    handle: OwnedHandle,
    pub own: petrary::Device,
    opened: PerProcess<petrary::Result<OpenedClDevice>>,
}

/// The parts of a device that exist once it has been opened.
pub struct OpenedClDevice {
    /// The queue of which all of OpenCL's queues are handles.
    pub queue: petrary::Queue,
    /// An empty buffer, which is passed for a null pointer.
    pub nothing: petrary::Buffer<u8>,
}

static ALL: OnceLock<Vec<Arc<ClDevice>>> = OnceLock::new();

impl ClObject for ClDevice {
    const INVALID: cl_int = CL_INVALID_DEVICE;

    fn handle(&self) -> &OwnedHandle {
        &self.handle
    }
}

impl PartialEq for ClDevice {
    fn eq(&self, other: &Self) -> bool {
        self.own == other.own
    }
}

impl ClDevice {
    pub fn open(&self) -> petrary::Result<&OpenedClDevice> {
        let open = || {
            let opened = OpenedClDevice {
                queue: self.own.queue()?.ordered_by_events(),
                nothing: self.own.zeros(0)?,
            };
            crate::exit::prepare();
            Ok(opened)
        };
        self.opened.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn kind(&self) -> cl_device_type {
        match self.own.kind() {
            DeviceKind::Cpu => CL_DEVICE_TYPE_CPU,
            DeviceKind::DiscreteGpu | DeviceKind::IntegratedGpu | DeviceKind::SoftwareGpu => {
                CL_DEVICE_TYPE_GPU
            }
            _ => CL_DEVICE_TYPE_ACCELERATOR,
        }
    }
}

/// Returns the platform's devices, and looks for them on the first call.
fn all() -> &'static [Arc<ClDevice>] {
    thread_local! {
        static IS_LOOKING: Cell<bool> = const { Cell::new(false) };
    }
    // Looking for other platforms may start a second loader, which asks this one for its devices.
    let was_looking = IS_LOOKING.replace(true);
    if was_looking {
        return &[];
    }
    let search = || {
        let mut found = match std::env::var_os("PETRARY_DEVICE").filter(|id| !id.is_empty()) {
            Some(_) => Vec::from_iter(
                petrary::Device::best().inspect_err(|error| eprintln!("petrary: {error}")),
            ),
            None => petrary::Device::distinct(),
        };
        let usual = [DeviceKind::DiscreteGpu, DeviceKind::IntegratedGpu, DeviceKind::Cpu];
        found.sort_by_key(|device| {
            usual.iter().position(|&kind| kind == device.kind()).unwrap_or(usual.len())
        });
        found
            .into_iter()
            .map(|own| {
                create_for_good(|handle| ClDevice { handle, own, opened: PerProcess::new() })
            })
            .collect()
    };
    // Threads wait here and not on `ALL`, where a forked child would wait for ever for a search of
    // its parent's.
    static SEARCH: PerProcess<()> = PerProcess::new();
    if ALL.get().is_none() {
        SEARCH.get_or_init(|| _ = ALL.set(search()));
    }
    IS_LOOKING.set(false);
    ALL.wait()
}

/// Returns the devices that have been opened.
pub fn opened() -> impl Iterator<Item = &'static OpenedClDevice> {
    ALL.get().into_iter().flatten().filter_map(|device| device.opened.get()?.as_ref().ok())
}

pub fn of_type(wanted: cl_device_type) -> Result<Vec<Arc<ClDevice>>> {
    let known = (CL_DEVICE_TYPE_CUSTOM << 1) - 1;
    require(
        wanted == CL_DEVICE_TYPE_ALL || wanted != 0 && wanted & !known == 0,
        CL_INVALID_DEVICE_TYPE,
    )?;
    let kind = |index: usize, device: &ClDevice| {
        device.kind() | if index == 0 { CL_DEVICE_TYPE_DEFAULT } else { 0 }
    };
    let matching =
        all().iter().enumerate().filter(|(index, device)| kind(*index, device) & wanted != 0);
    let found = Vec::from_iter(matching.map(|(_, device)| device.clone()));
    if found.is_empty() { Err(CL_DEVICE_NOT_FOUND) } else { Ok(found) }
}

/// Returns the devices of a caller's list, which must be in `among`. No list means all of `among`.
pub fn chosen(
    among: &[Arc<ClDevice>],
    count: cl_uint,
    list: InPointer<ClId<ClDevice>>,
) -> Result<Vec<Arc<ClDevice>>> {
    match list.list(count).ok_or(CL_INVALID_VALUE)? {
        [] => Ok(among.into()),
        list => list.iter().map(|&id| one_of(among, id)).collect(),
    }
}

pub fn one_of(among: &[Arc<ClDevice>], id: ClId<ClDevice>) -> Result<Arc<ClDevice>> {
    id.get().ok().filter(|device| among.contains(device)).ok_or(CL_INVALID_DEVICE)
}

pub fn list(
    platform: ClId<ClPlatform>,
    kind: cl_device_type,
    room: cl_uint,
    ids: OutPointer<ClId<ClDevice>>,
    count: OutPointer<cl_uint>,
) -> Result {
    if !platform.is_null() {
        platform.get()?;
    }
    platform::give(
        || Ok(of_type(kind)?.iter().map(|device| device.id()).collect()),
        room,
        ids,
        count,
    )
}

pub fn check(device: ClId<ClDevice>) -> Result {
    device.get().map(drop)
}

pub fn timer(device: ClId<ClDevice>, time: OutPointer<u64>) -> Result {
    check(device)?;
    require(!time.is_null(), CL_INVALID_VALUE)?;
    time.set(event::nanoseconds(Instant::now()));
    Ok(())
}

/// `clGetDeviceAndHostTimer`. Both times are the same, because events are timed by the host's
/// clock.
pub fn both_timers(
    device: ClId<ClDevice>,
    on_device: OutPointer<u64>,
    on_host: OutPointer<u64>,
) -> Result {
    check(device)?;
    require(!on_device.is_null() && !on_host.is_null(), CL_INVALID_VALUE)?;
    let now = event::nanoseconds(Instant::now());
    on_device.set(now);
    on_host.set(now);
    Ok(())
}

fn present(all: &[(&'static str, bool)]) -> Vec<&'static str> {
    all.iter().filter(|(_, is_there)| *is_there).map(|(name, _)| *name).collect()
}

fn extensions(limits: &Limits) -> Vec<&'static str> {
    present(&[
        (platform::EXTENSION, true),
        ("cl_khr_byte_addressable_store", true),
        ("cl_khr_global_int32_base_atomics", true),
        ("cl_khr_global_int32_extended_atomics", true),
        ("cl_khr_local_int32_base_atomics", true),
        ("cl_khr_local_int32_extended_atomics", true),
        ("cl_khr_int64_base_atomics", limits.atomics64),
        ("cl_khr_int64_extended_atomics", limits.atomics64),
        ("cl_khr_device_uuid", true),
        ("cl_khr_suggested_local_work_size", true),
        ("cl_khr_3d_image_writes", true),
        ("cl_khr_depth_images", true),
        ("cl_khr_image2d_from_buffer", true),
        ("cl_khr_srgb_image_writes", true),
        ("cl_khr_extended_bit_ops", true),
        (numbers::DOT_PRODUCT, true),
        ("cl_ext_float_atomics", true),
        ("cl_khr_subgroups", limits.independent_sub_groups),
        ("cl_khr_subgroup_ballot", true),
        ("cl_khr_subgroup_clustered_reduce", true),
        ("cl_khr_subgroup_extended_types", true),
        ("cl_khr_subgroup_non_uniform_arithmetic", true),
        ("cl_khr_subgroup_non_uniform_vote", true),
        ("cl_khr_subgroup_rotate", true),
        ("cl_khr_subgroup_shuffle", true),
        ("cl_khr_subgroup_shuffle_relative", true),
        ("cl_intel_required_subgroup_size", true),
        ("cl_khr_il_program", true),
        ("cl_khr_spirv_linkonce_odr", true),
        ("cl_khr_spirv_no_integer_wrap_decoration", true),
        ("cl_khr_spirv_queries", true),
        ("cl_khr_fp16", true),
        ("cl_khr_fp64", limits.f64),
    ])
}

fn features(limits: &Limits) -> Vec<&'static str> {
    present(&[
        ("__opencl_c_3d_image_writes", true),
        ("__opencl_c_atomic_order_acq_rel", true),
        ("__opencl_c_atomic_order_seq_cst", limits.sequential_order),
        ("__opencl_c_atomic_scope_all_devices", limits.fine_grained_svm),
        ("__opencl_c_atomic_scope_device", true),
        ("__opencl_c_device_enqueue", true),
        ("__opencl_c_fp64", limits.f64),
        ("__opencl_c_generic_address_space", true),
        ("__opencl_c_images", true),
        ("__opencl_c_int64", true),
        ("__opencl_c_pipes", true),
        ("__opencl_c_program_scope_global_variables", true),
        ("__opencl_c_read_write_images", true),
        ("__opencl_c_subgroups", true),
        ("__opencl_c_work_group_collective_functions", true),
    ])
}

/// Returns whether a device has all of OpenCL C 2.0. Every device has all but these atomics.
fn has_all_of_version_2(limits: &Limits) -> bool {
    limits.sequential_order && limits.fine_grained_svm
}

pub fn info(device: ClId<ClDevice>, name: cl_uint) -> Result<InfoValue> {
    let device = device.get()?;
    let own = &device.own;
    let limits = device.own.limits();
    let when = |holds: bool, flags: u64| if holds { flags } else { 0 };
    // Conversions are the only place where OpenCL C can ask for a directed rounding.
    let rounded = CL_FP_INF_NAN
        | CL_FP_ROUND_TO_NEAREST
        | CL_FP_ROUND_TO_ZERO
        | CL_FP_ROUND_TO_INF
        | CL_FP_FMA;
    let atomics = CL_DEVICE_ATOMIC_ORDER_RELAXED
        | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
        | when(limits.sequential_order, CL_DEVICE_ATOMIC_ORDER_SEQ_CST)
        | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
        | CL_DEVICE_ATOMIC_SCOPE_DEVICE
        | when(limits.fine_grained_svm, CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES);
    let languages = [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0), (3, 1)]
        .into_iter()
        .filter(|&(major, _)| major != 2 || has_all_of_version_2(&limits))
        .map(|(major, minor)| ("OpenCL C", version(major, minor)));
    Ok(match name {
        CL_DEVICE_TYPE => device.kind().into(),
        CL_DEVICE_NAME => own.to_string().into(),
        CL_DEVICE_VENDOR => platform::NAME.into(),
        CL_DEVICE_VENDOR_ID => own.vendor_id().into(),
        CL_DEVICE_UUID_KHR => InfoValue::list(&uuid::of_device(own)),
        CL_DRIVER_UUID_KHR => InfoValue::list(&uuid::of_driver(own)),
        // Only Windows has locally unique ids, and the library does not ask for them.
        CL_DEVICE_LUID_VALID_KHR | CL_DEVICE_NODE_MASK_KHR => 0u32.into(),
        CL_DEVICE_LUID_KHR => InfoValue::list(&[0u8; CL_LUID_SIZE_KHR]),
        CL_DEVICE_PLATFORM => PLATFORM.id().into(),
        CL_DEVICE_PROFILE => "FULL_PROFILE".into(),
        CL_DEVICE_VERSION => platform::VERSION.into(),
        CL_DEVICE_NUMERIC_VERSION => platform::NUMERIC_VERSION.into(),
        CL_DRIVER_VERSION => env!("CARGO_PKG_VERSION").into(),
        // This is the value for a device that has passed no conformance test.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => "v0000-01-01-00".into(),
        CL_DEVICE_OPENCL_C_VERSION if has_all_of_version_2(&limits) => {
            "OpenCL C 2.0 Petrary".into()
        }
        CL_DEVICE_OPENCL_C_VERSION => "OpenCL C 1.2 Petrary".into(),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => named_versions(languages),
        CL_DEVICE_OPENCL_C_FEATURES => {
            let all = features(&limits).into_iter().chain(numbers::features(&limits));
            named_versions(all.map(|name| (name, version(3, 0))))
        }
        CL_DEVICE_EXTENSIONS => extensions(&limits).join(" ").into(),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            let major = |name| if name == numbers::DOT_PRODUCT { 2 } else { 1 };
            named_versions(
                extensions(&limits).into_iter().map(|name| (name, version(major(name), 0))),
            )
        }

        CL_DEVICE_MAX_COMPUTE_UNITS => limits.compute_units.into(),
        // OpenCL leaves the frequency's meaning open, and programs multiply and divide by it.
        CL_DEVICE_MAX_CLOCK_FREQUENCY => 1000u32.into(),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => 3u32.into(),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => {
            InfoValue::list(&limits.group_size.map(|size| size as usize))
        }
        CL_DEVICE_MAX_WORK_GROUP_SIZE => (limits.group_items as usize).into(),
        // A kernel may require sub-groups of one work-item.
        CL_DEVICE_MAX_NUM_SUB_GROUPS => limits.group_items.into(),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => sub_groups::sizes(&limits),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => (limits.group_multiple as usize).into(),
        // A narrow number takes a lane of four bytes.
        CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_INT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => (limits.vector_bytes / 4).into(),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE if !limits.f64 => 0u32.into(),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            limits.vector_bytes.div_ceil(8).into()
        }
        // Work-items fill the lanes, so a kernel gains nothing by vector types.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE => limits.f64.into(),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
        | CL_DEVICE_REFERENCE_COUNT => 1u32.into(),

        CL_DEVICE_ADDRESS_BITS => 64u32.into(),
        CL_DEVICE_GLOBAL_MEM_SIZE => limits.memory_bytes.into(),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => limits.buffer_bytes.into(),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE
        | CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE
        | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            (limits.buffer_bytes / 2).min(64 << 20).into()
        }
        // Programs size their tiles by the local memory, and tiles should fit a core's cache.
        CL_DEVICE_LOCAL_MEM_SIZE => limits.local_bytes.min(256 << 10).into(),
        CL_DEVICE_LOCAL_MEM_TYPE => {
            if own.kind() == DeviceKind::Cpu { CL_GLOBAL } else { CL_LOCAL }.into()
        }
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => CL_NONE.into(),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => (8 * BUFFER_ALIGN as u32).into(),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE | CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => {
            (BUFFER_ALIGN as u32).into()
        }
        CL_DEVICE_MAX_PARAMETER_SIZE => 1024usize.into(),
        CL_DEVICE_MAX_CONSTANT_ARGS => 32u32.into(),
        CL_DEVICE_PRINTF_BUFFER_SIZE => (4usize << 20).into(),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => 1usize.into(),

        CL_DEVICE_SINGLE_FP_CONFIG => {
            (rounded | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT | when(limits.exact_f32, CL_FP_DENORM))
                .into()
        }
        CL_DEVICE_DOUBLE_FP_CONFIG => {
            // OpenCL promises subnormal doubles, and Vulkan does not.
            let keeps_subnormals = limits.exact_f32 || own.id().starts_with("opencl");
            when(limits.f64, rounded | when(keeps_subnormals, CL_FP_DENORM)).into()
        }
        CL_DEVICE_HALF_FP_CONFIG => (rounded | CL_FP_DENORM).into(),
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => atomics.into(),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => (atomics | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM).into(),
        CL_DEVICE_SVM_CAPABILITIES => svm::capabilities(&limits).into(),
        CL_DEVICE_EXECUTION_CAPABILITIES => CL_EXEC_KERNEL.into(),

        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => {
            HOST_QUEUE_FLAGS.into()
        }
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE => USUAL_QUEUE_BYTES.into(),
        CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => MAX_QUEUE_BYTES.into(),
        CL_DEVICE_MAX_ON_DEVICE_QUEUES => 16u32.into(),
        CL_DEVICE_MAX_ON_DEVICE_EVENTS => 1024u32.into(),
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => {
            (CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT).into()
        }

        CL_DEVICE_AVAILABLE
        | CL_DEVICE_COMPILER_AVAILABLE
        | CL_DEVICE_LINKER_AVAILABLE
        | CL_DEVICE_ENDIAN_LITTLE
        | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC
        | CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT
        | CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => true.into(),
        // This says whether buffers take the host's memory, and not whether mapping them is free.
        CL_DEVICE_HOST_UNIFIED_MEMORY => {
            (!matches!(own.kind(), DeviceKind::DiscreteGpu | DeviceKind::Other)).into()
        }
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => false.into(),
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => limits.independent_sub_groups.into(),
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
            ..=CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PARTITION_MAX_SUB_DEVICES => 0u32.into(),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE
        | CL_DEVICE_PARENT_DEVICE
        | CL_DEVICE_PARTITION_PROPERTIES
        | CL_DEVICE_PARTITION_AFFINITY_DOMAIN => 0u64.into(),
        CL_DEVICE_BUILT_IN_KERNELS => "".into(),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION | CL_DEVICE_PARTITION_TYPE => {
            InfoValue::list::<u8>(&[])
        }
        _ if let Some(answer) = il::device_info(&limits, name) => answer,
        _ if let Some(answer) = image::limits::device_info(name) => answer,
        _ if let Some(answer) = pipe::device_info(name) => answer,
        _ => numbers::info(&limits, name).ok_or(CL_INVALID_VALUE)?,
    })
}
