//! Petrary as an OpenCL 3.1 platform, for a loader to find (`cl_khr_icd`).
//!
//! Each OpenCL call is a plain function here, which [`table`] lists. [`c`] turns C's pointers and
//! handles into Rust's, and keeps panics from reaching C.

#![allow(clippy::too_many_arguments, reason = "the parameters are OpenCL's")]

mod c;
mod callbacks;
mod command;
mod context;
mod device;
mod event;
mod exit;
mod image;
mod kernel;
mod later;
mod launch;
mod memory;
mod numbers;
mod pipe;
mod platform;
mod program;
mod queue;
mod sub_groups;
mod svm;
mod table;
mod unsupported;
mod uuid;

use std::ffi::{c_char, c_void};

use opencl_sys::{cl_int, cl_uint};

/// A result whose error is one of OpenCL's codes.
type Result<T = ()> = std::result::Result<T, cl_int>;

fn require(holds: bool, code: cl_int) -> Result {
    if holds { Ok(()) } else { Err(code) }
}

// The table does not point to these three exports, since the loader has functions of the same names
// that would take their place.

/// # Safety
/// The arguments are as OpenCL demands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller vouches for the arguments.
    table::TABLE
        .clGetExtensionFunctionAddress
        .map_or(std::ptr::null_mut(), |call| unsafe { call(name) })
}

/// # Safety
/// The arguments are as OpenCL demands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clIcdGetPlatformIDsKHR(
    room: cl_uint,
    ids: *mut *mut c_void,
    count: *mut cl_uint,
) -> cl_int {
    // SAFETY: the caller vouches for the arguments.
    table::TABLE
        .clGetPlatformIDs
        .map_or(opencl_sys::CL_INVALID_OPERATION, |call| unsafe { call(room, ids, count) })
}

/// # Safety
/// The arguments are as OpenCL demands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetPlatformInfo(
    platform: *mut c_void,
    name: cl_uint,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller vouches for the arguments.
    let pass_on = |call: unsafe extern "C" fn(_, _, _, _, _) -> _| unsafe {
        call(platform, name, room, value, size)
    };
    table::TABLE.clGetPlatformInfo.map_or(opencl_sys::CL_INVALID_OPERATION, pass_on)
}
