//! OpenCL buffers, and blocking copies to and from them.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use opencl3::command_queue::enqueue_write_buffer;
use opencl3::event::Event;
use opencl3::memory::{self as cl, ClMem};
use opencl3::types::{CL_BLOCKING, cl_mem};

use super::{OpenClContext, failed};
use crate::{DeviceMemory, Error, Placement, Result};

pub struct OpenClBuffer {
    buffer: cl::Buffer<u8>,
    shared: Arc<OpenClContext>,
}

impl OpenClBuffer {
    pub fn new(shared: &Arc<OpenClContext>, bytes: u64, placement: Placement) -> Result<Self> {
        let limit = shared.allocation_bytes.min(usize::MAX as u64);
        if bytes > limit {
            return Err(Error::OutOfMemory(format!(
                "{bytes} bytes exceed the device's largest buffer, of {limit}"
            )));
        }
        let bytes = bytes as usize;
        let flags = cl::CL_MEM_READ_WRITE
            | if placement == Placement::Host { cl::CL_MEM_ALLOC_HOST_PTR } else { 0 };
        // SAFETY: the flags ask for no host pointer.
        let buffer = unsafe { cl::Buffer::create(&shared.context, flags, bytes, null_mut()) };
        Ok(Self { buffer: buffer.map_err(failed("clCreateBuffer"))?, shared: shared.clone() })
    }

    pub fn handle(&self) -> cl_mem {
        self.buffer.get()
    }
}

impl DeviceMemory for OpenClBuffer {
    fn address(&self) -> Option<u64> {
        None
    }

    unsafe fn read(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range, and the call blocks.
        let event = unsafe {
            self.shared.transfers.enqueue_read_buffer(
                &self.buffer,
                CL_BLOCKING,
                offset as usize,
                to,
                &[],
            )
        };
        event.map(drop).map_err(failed("clEnqueueReadBuffer"))
    }

    unsafe fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        let queue = self.shared.transfers.get();
        let offset = offset as usize;
        let bytes = from.len();
        // SAFETY: the caller vouches for the range, and the call blocks until the bytes have been
        // taken.
        let event = unsafe {
            enqueue_write_buffer(
                queue,
                self.handle(),
                CL_BLOCKING,
                offset,
                bytes,
                from.as_ptr().cast(),
                0,
                null(),
            )
        };
        // Other queues see the bytes only once the event has completed.
        Event::new(event.map_err(failed("clEnqueueWriteBuffer"))?)
            .wait()
            .map_err(failed("clWaitForEvents"))
    }
}
