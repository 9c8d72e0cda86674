//! OpenCL buffers, with blocking copies and mappings.

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use opencl3::command_queue::{enqueue_map_buffer, enqueue_unmap_mem_object, enqueue_write_buffer};
use opencl3::event::Event;
use opencl3::memory::{self as cl, ClMem};
use opencl3::types::{CL_BLOCKING, cl_mem};

use super::{OpenClContext, failed};
use crate::{DeviceMemory, Error, MappedRange, Placement, Result};

pub struct OpenClBuffer {
    buffer: cl::Buffer<u8>,
    shared: Arc<OpenClContext>,
    /// PoCL confuses two mappings of the same bytes, so a buffer has only one at a time.
    is_mapped: AtomicBool,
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
        Ok(Self {
            buffer: buffer.map_err(failed("clCreateBuffer"))?,
            shared: shared.clone(),
            is_mapped: AtomicBool::new(false),
        })
    }

    pub fn handle(&self) -> cl_mem {
        self.buffer.get()
    }

    /// Maps a range of a buffer that has no other mapping.
    ///
    /// # Safety
    /// As for [`DeviceMemory::map`].
    unsafe fn map_alone(&self, range: MappedRange, visit: &mut dyn FnMut(*mut u8)) -> Result<()> {
        let queue = self.shared.transfers.get();
        let flags = if range.writes { cl::CL_MAP_READ | cl::CL_MAP_WRITE } else { cl::CL_MAP_READ };
        let mut pointer = null_mut();
        // SAFETY: the caller vouches for the range, and the call blocks.
        let mapped = unsafe {
            enqueue_map_buffer(
                queue,
                self.handle(),
                CL_BLOCKING,
                flags,
                range.offset as usize,
                range.bytes,
                &mut pointer,
                0,
                null(),
            )
        };
        drop(Event::new(mapped.map_err(failed("clEnqueueMapBuffer"))?));
        visit(pointer.cast());
        // SAFETY: the pointer is that of the mapping above.
        let unmapped =
            unsafe { enqueue_unmap_mem_object(queue, self.handle(), pointer, 0, null()) };
        Event::new(unmapped.map_err(failed("clEnqueueUnmapMemObject"))?)
            .wait()
            .map_err(failed("clWaitForEvents"))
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

    unsafe fn map(&self, range: MappedRange, visit: &mut dyn FnMut(*mut u8)) -> Result<()> {
        let was_mapped = self.is_mapped.swap(true, Ordering::Acquire);
        if was_mapped {
            return Ok(());
        }
        // SAFETY: the caller upholds the same contract.
        let outcome = unsafe { self.map_alone(range, visit) };
        self.is_mapped.store(false, Ordering::Release);
        outcome
    }
}
