//! Refuses sub-devices and graphics objects, in the ways that OpenCL 3.1 provides for.

use std::ffi::c_char;

use opencl_sys::*;

use crate::Result;
use crate::c::{ClId, ClObject, HostPointer, InPointer};
use crate::context::ClContext;
use crate::device::ClDevice;
use crate::program::ClProgram;

pub fn refuse<T: ClObject>(object: ClId<T>) -> Result {
    object.get().and(Err(CL_INVALID_OPERATION))
}

/// Defines calls that refuse to create an object. Each ignored parameter takes one register or one
/// word of the stack.
macro_rules! makers {
    ($($name:ident($first:ty $(, $rest:tt)*);)*) => {$(
        pub fn $name(owner: ClId<$first> $(, $rest: usize)*) -> Result<HostPointer> {
            refuse(owner).map(|()| HostPointer(std::ptr::null_mut()))
        }
    )*};
}
makers! {
    make_of_2(ClContext, _);
    make_of_3(ClContext, _, _);
    make_of_5(ClContext, _, _, _, _);
}

pub fn sub_devices(device: ClId<ClDevice>) -> Result {
    device.get().and(Err(CL_INVALID_VALUE))
}

pub fn built_in_kernels(
    context: ClId<ClContext>,
    count: cl_uint,
    devices: InPointer<ClId<ClDevice>>,
    _names: InPointer<c_char>,
) -> Result<ClId<ClProgram>> {
    crate::device::chosen(&context.get()?.devices, count, devices).and(Err(CL_INVALID_VALUE))
}
