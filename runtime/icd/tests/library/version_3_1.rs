//! What OpenCL 3.1 adds.

use std::ptr::null;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::clGetKernelSuggestedLocalWorkSizeKHR_t;
use opencl3::error_codes::*;
use opencl3::kernel::Kernel;
use test_support::device_test;

use crate::{Setup, on_device, set};

const REQUIRED_EXTENSIONS: [&str; 9] = [
    "cl_khr_device_uuid",
    "cl_khr_extended_bit_ops",
    "cl_khr_integer_dot_product",
    "cl_khr_spirv_queries",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_suggested_local_work_size",
];

/// Returns the group size that the library suggests. Older loaders do not know the call, so this
/// takes it from the dispatch table.
fn suggest(setup: &Setup, kernel: &Kernel, size: &[usize]) -> Result<Vec<usize>, i32> {
    let mut group = vec![0; size.len()];
    // SAFETY: a handle starts with its table, and both arrays have a value for each dimension.
    let code = unsafe {
        let table = *kernel.get().cast::<&cl_icd_dispatch>();
        let name = c"clGetKernelSuggestedLocalWorkSizeKHR";
        let address = table.clGetExtensionFunctionAddress.unwrap()(name.as_ptr());
        assert!(!address.is_null());
        let entry = &raw const table.clGetKernelSuggestedLocalWorkSize;
        let call = entry.cast::<clGetKernelSuggestedLocalWorkSizeKHR_t>().read().unwrap();
        let dimensions = size.len() as u32;
        call(setup.queue.get(), kernel.get(), dimensions, null(), size.as_ptr(), group.as_mut_ptr())
    };
    if code == CL_SUCCESS { Ok(group) } else { Err(code) }
}

#[device_test]
fn the_suggested_group_size_is_that_of_a_launch(id: &str) {
    on_device(id, |setup| {
        let text = "kernel void k(global ulong *out, local int *none) {
            if (get_global_id(0) + get_global_id(1) == 0) {
                out[0] = get_local_size(0);
                out[1] = get_local_size(1);
            }
        }";
        let kernel = setup.kernel("", text)?;
        let out = setup.buffer(&[0usize; 2])?;
        set(&kernel, 0, &out)?;
        assert_eq!(suggest(setup, &kernel, &[8]), Err(CL_INVALID_KERNEL_ARGS));
        // SAFETY: the kernel does not use its local memory.
        unsafe { kernel.set_arg_local_buffer(1, 0) }?;
        assert_eq!(suggest(setup, &kernel, &[8, 0]), Err(CL_INVALID_GLOBAL_WORK_SIZE));
        assert_eq!(suggest(setup, &kernel, &[1; 4]), Err(CL_INVALID_WORK_DIMENSION));
        for size in [[1000, 1], [96, 30]] {
            let group = suggest(setup, &kernel, &size).unwrap();
            // SAFETY: the kernel writes two values.
            unsafe {
                let size = size.as_ptr();
                setup.queue.enqueue_nd_range_kernel(kernel.get(), 2, null(), size, null(), &[])
            }?;
            assert_eq!(setup.read(&out, 2)?, group);
        }

        // A launch of this kernel may have any groups, but the program's own must divide the range.
        let group = suggest(setup, &setup.kernel("", "kernel void k() {}")?, &[1000]).unwrap();
        assert!(group[0] > 1 && 1000 % group[0] == 0, "{group:?}");
        Ok(())
    });
}

#[device_test]
fn the_language_and_the_device_are_of_version_3_1(id: &str) {
    on_device(id, |setup| {
        let text = "kernel void k(global int *out) {
            out[0] = __OPENCL_C_VERSION__;
            out[1] = CL_VERSION_3_1;
            out[2] = __OPENCL_VERSION__;
        }";
        let kernel = setup.kernel("-cl-std=CL3.1", text)?;
        let out = setup.buffer(&[0; 3])?;
        set(&kernel, 0, &out)?;
        setup.launch(&kernel, 1)?;
        assert_eq!(setup.read(&out, 3)?, [310; 3]);

        let device = &setup.device;
        assert!(device.version()?.starts_with("OpenCL 3.1 "));
        assert_eq!(device.numeric_version()?, 3 << 22 | 1 << 12);
        let extensions = device.extensions()?;
        for name in REQUIRED_EXTENSIONS {
            assert!(extensions.split(' ').any(|listed| listed == name), "{name}");
        }
        let uuid = device.uuid_khr()?;
        assert_ne!(uuid, [0; 16]);
        assert_ne!(uuid, device.driver_uuid_khr()?);
        assert!(!device.name()?.contains("stand-in") || uuid == *b"CUDA stand-in #0");
        assert!(id != "cpu" || device.host_unified_memory()?);
        Ok(())
    });
}
