//! Refuses images, samplers, pipes, shared virtual memory, IL programs and sub-devices, in the ways
//! that OpenCL 3.0 provides for.

use std::ffi::c_char;

use opencl_sys::*;

use crate::c::{Host, Id, In, Object, Out};
use crate::context::Context;
use crate::device::Device;
use crate::program::Program;
use crate::queue::Queue;
use crate::{Result, require};

pub fn refuse<T: Object>(object: Id<T>) -> Result {
    object.get().and(Err(CL_INVALID_OPERATION))
}

/// Defines calls that refuse to create an object. Each ignored parameter takes one register or one
/// word of the stack.
macro_rules! makers {
    ($($name:ident($first:ty $(, $rest:tt)*);)*) => {$(
        pub fn $name(owner: Id<$first> $(, $rest: usize)*) -> Result<Host> {
            refuse(owner).map(|()| Host(std::ptr::null_mut()))
        }
    )*};
}
makers! {
    make_of_2(Context, _);
    make_of_3(Context, _, _);
    make_of_4(Context, _, _, _);
    make_of_5(Context, _, _, _, _);
    make_of_6(Context, _, _, _, _, _);
    make_of_7(Context, _, _, _, _, _, _);
    make_of_9(Context, _, _, _, _, _, _, _, _);
    map_image(Queue, _, _, _, _, _, _, _, _, _, _);
}

pub fn sub_devices(device: Id<Device>) -> Result {
    device.get().and(Err(CL_INVALID_VALUE))
}

pub fn image_formats(
    context: Id<Context>,
    _flags: cl_mem_flags,
    _kind: cl_uint,
    room: cl_uint,
    formats: Out<u8>,
    count: Out<cl_uint>,
) -> Result {
    context.get()?;
    require(room > 0 || formats.is_null(), CL_INVALID_VALUE)?;
    count.set(0);
    Ok(())
}

pub fn built_in_kernels(
    context: Id<Context>,
    count: cl_uint,
    devices: In<Id<Device>>,
    _names: In<c_char>,
) -> Result<Id<Program>> {
    crate::device::chosen(&context.get()?.devices, count, devices).and(Err(CL_INVALID_VALUE))
}
