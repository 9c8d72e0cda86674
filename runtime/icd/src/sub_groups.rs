//! The queries about sub-groups.

use opencl_sys::*;
use petrary::{KernelInfo, Limits};

use crate::Result;
use crate::c::{ClId, InPointer, InfoValue, OutPointer};
use crate::device::ClDevice;
use crate::kernel::ClKernel;

/// Returns the sizes that every kernel may require. A larger one than the device's own works only
/// where the whole group reaches each operation.
pub fn sizes(limits: &Limits) -> InfoValue {
    let own = limits.sub_group_size;
    let sizes = [1, 4, 8, 16, 32].into_iter().filter(|&size| size <= own);
    InfoValue::list(&Vec::from_iter(sizes.map(|size| size as usize)))
}

/// `clGetKernelSubGroupInfo`.
pub fn kernel_info(
    kernel: ClId<ClKernel>,
    device: ClId<ClDevice>,
    name: cl_uint,
    input_bytes: usize,
    input: InPointer<usize>,
    room: usize,
    value: OutPointer<u8>,
    size: OutPointer<usize>,
) -> Result {
    let kernel = kernel.get()?;
    let info = &kernel.asked_on(device)?.info;
    let lanes = info.sub_group_size.max(1) as usize;
    let dimensions = |bytes: usize| {
        if matches!(bytes, 8 | 16 | 24) { Ok(bytes / 8) } else { Err(CL_INVALID_VALUE) }
    };
    let input = || input.slice(dimensions(input_bytes)?).ok_or(CL_INVALID_VALUE);
    let answer: InfoValue = match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => input().map(|_| lanes)?.into(),
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => {
            input()?.iter().fold(1, |all, size| size.saturating_mul(all)).div_ceil(lanes).into()
        }
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let group = group_of_items(info, input()?[0].saturating_mul(lanes));
            let wanted = if value.is_null() { 3 } else { dimensions(room)? };
            let fits = group[wanted..].iter().all(|&size| size == 1);
            InfoValue::list(&if fits { group } else { [0; 3] }[..wanted])
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => most_items(info).div_ceil(lanes).into(),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => 0usize.into(),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
            (info.required_sub_group_size.unwrap_or(0) as usize).into()
        }
        _ => return Err(CL_INVALID_VALUE),
    };
    answer.deliver(room, value, size)
}

fn most_items(info: &KernelInfo) -> usize {
    info.required_group_size.map_or(info.group_items, |size| size.iter().product()) as usize
}

/// Returns the size of a group of this kernel with so many work-items, or zeros if there is none.
fn group_of_items(info: &KernelInfo, items: usize) -> [usize; 3] {
    match info.required_group_size {
        Some(required) if items == most_items(info) => required.map(|size| size as usize),
        None if (1..=most_items(info)).contains(&items) => [items, 1, 1],
        _ => [0; 3],
    }
}
