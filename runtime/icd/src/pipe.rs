//! Pipes: `clCreatePipe`, and the queries about them.

use opencl_sys::*;
use petrary::pipe::{MAX_PACKET_BYTES, PipeType};

use crate::c::{ClId, InPointer, InfoValue};
use crate::context::ClContext;
use crate::memory::{self, ClMemory};
use crate::{Result, require};

/// The flags that a pipe may have, which are also its default ones.
const FLAGS: u64 = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;

pub fn create(
    context: ClId<ClContext>,
    flags: cl_mem_flags,
    packet_bytes: cl_uint,
    capacity: cl_uint,
    properties: InPointer<u64>,
) -> Result<ClId<ClMemory>> {
    let context = context.get()?;
    require(flags & !FLAGS == 0 && properties.is_null(), CL_INVALID_VALUE)?;
    require((1..=MAX_PACKET_BYTES).contains(&packet_bytes) && capacity > 0, CL_INVALID_PIPE_SIZE)?;
    let largest = context.devices.iter().max_by_key(|device| device.own.limits().buffer_bytes);
    let device = largest.ok_or(CL_INVALID_CONTEXT)?;
    device.open().map_err(|error| context.report(error))?;
    let pipe = device.own.pipe(packet_bytes as usize, capacity as usize).map_err(|error| {
        context.report(error);
        CL_MEM_OBJECT_ALLOCATION_FAILURE
    })?;
    Ok(memory::new_pipe(context, if flags == 0 { FLAGS } else { flags }, pipe))
}

/// Checks that a memory object is a pipe whose packets have the size that a parameter needs.
pub fn check_argument(memory: &ClMemory, wanted: PipeType) -> Result {
    let given = memory.pipe.as_ref().ok_or(CL_INVALID_MEM_OBJECT)?.packet_bytes();
    if wanted.takes(given as u32) {
        return Ok(());
    }
    let wanted = wanted.packet_bytes.unwrap_or_default();
    memory.context.tell(&format!(
        "the kernel takes a pipe with packets of {wanted} bytes, and this one's have {given}"
    ));
    Err(CL_INVALID_ARG_VALUE)
}

pub fn info(memory: ClId<ClMemory>, name: cl_uint) -> Result<InfoValue> {
    let memory = memory.get()?;
    let pipe = memory.pipe.as_ref().ok_or(CL_INVALID_MEM_OBJECT)?;
    Ok(match name {
        CL_PIPE_PACKET_SIZE => (pipe.packet_bytes() as cl_uint).into(),
        CL_PIPE_MAX_PACKETS => (pipe.capacity() as cl_uint).into(),
        CL_PIPE_PROPERTIES => InfoValue::list::<u64>(&[]),
        _ => return Err(CL_INVALID_VALUE),
    })
}

/// Answers the device queries about pipes.
pub fn device_info(name: cl_uint) -> Option<InfoValue> {
    Some(match name {
        CL_DEVICE_PIPE_SUPPORT => true.into(),
        CL_DEVICE_MAX_PIPE_ARGS => 16u32.into(),
        // A reservation takes no resource, so any number would be true. Programs size arrays by it.
        CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => 16u32.into(),
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => MAX_PACKET_BYTES.into(),
        _ => return None,
    })
}
