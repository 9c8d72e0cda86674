//! The public summary of a device's description.

use petrary_target::DeviceInfo;

use super::processor;

/// A device's limits and optional features.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The size of the device's memory.
    pub memory_bytes: u64,
    /// The size of the largest buffer.
    pub buffer_bytes: u64,
    /// The local memory (CUDA's shared memory) of one work-group.
    pub local_bytes: u64,
    /// The most work-items in one work-group.
    pub group_items: u32,
    /// The most work-items in one work-group along each dimension.
    pub group_size: [u32; 3],
    /// The size of a sub-group (a warp) in a kernel that requires none. It is 1 on a device without
    /// sub-groups.
    pub sub_group_size: u32,
    /// Whether each sub-group makes progress while others of its group wait for it in a loop.
    pub independent_sub_groups: bool,
    /// Whether each group that has started makes progress while other groups wait for it in a loop.
    /// Groups may start in any order.
    pub independent_groups: bool,
    /// The number of compute units. The device runs at least this many groups concurrently.
    pub compute_units: u32,
    /// The preferred multiple for a group's first dimension: the SIMD lanes on `cpu`, and a warp's
    /// 32 elsewhere.
    pub group_multiple: u32,
    /// The size of the vector registers that `cpu` uses. On other devices it is 4, since a
    /// work-item computes with scalars.
    pub vector_bytes: u32,
    /// Whether the device supports `f64` and `double`.
    pub f64: bool,
    /// Whether the device has 64-bit atomics, on both global and local memory.
    pub atomics64: bool,
    /// Whether the device has an instruction for the dot product of four bytes. Others compute it
    /// with plain arithmetic.
    pub dot_product_instruction: bool,
    /// Whether atomics can be sequentially consistent.
    pub sequential_order: bool,
    /// Whether `f32` always keeps subnormal numbers, and OpenCL C needs no option for correctly
    /// rounded division and square roots. Blocks round those correctly on every device.
    pub exact_f32: bool,
    /// Whether kernels can follow pointers into [shared virtual memory](crate::Device::svm_buffer).
    pub svm: bool,
    /// Whether kernels use shared virtual memory in place, so that it needs no mapping, and atomics
    /// can order it with the host.
    pub fine_grained_svm: bool,
}

impl Limits {
    pub(crate) fn of(info: &DeviceInfo) -> Self {
        let DeviceInfo { limits, target, .. } = info;
        let vectors = processor::vector_width(target);
        Limits {
            vector_bytes: vectors.register_bytes,
            group_multiple: vectors.lanes,
            group_size: limits.group_size,
            sequential_order: target.has_sequential_order(),
            svm: target.has_svm(),
            fine_grained_svm: target.has_host_addresses(),
            exact_f32: target.has_exact_f32(),
            memory_bytes: limits.memory_bytes,
            buffer_bytes: limits.allocation_bytes / 4 * 4,
            local_bytes: target.local_bytes,
            group_items: limits.group_items,
            sub_group_size: target.sub_groups.size,
            independent_sub_groups: target.has_independent_sub_groups(),
            independent_groups: target.has_independent_groups(),
            compute_units: limits.compute_units,
            dot_product_instruction: target.instructions.dot_product,
            f64: target.f64,
            atomics64: target.atomics64.global && target.atomics64.local,
        }
    }
}
