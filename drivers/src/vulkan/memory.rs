//! Memory as the runtime sees it. The host maps it where that is quick, and otherwise stages.

use std::ptr;
use std::sync::Arc;

use ash::vk;

use super::heap::HeapBuffer;
use super::transfers::VulkanTransfers;
use crate::{DeviceMemory, MappedRange, Placement, Result};

pub(super) struct VulkanBuffer {
    buffer: HeapBuffer,
    transfers: Arc<VulkanTransfers>,
}

impl VulkanBuffer {
    pub fn new(transfers: &Arc<VulkanTransfers>, bytes: u64, placement: Placement) -> Result<Self> {
        let buffer = HeapBuffer::new(&transfers.heap, bytes, placement)?;
        Ok(Self { buffer, transfers: transfers.clone() })
    }

    pub fn handle(&self) -> vk::Buffer {
        self.buffer.handle
    }
}

impl DeviceMemory for VulkanBuffer {
    fn address(&self) -> Option<u64> {
        Some(self.buffer.address)
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        self.buffer.mapped(0)
    }

    unsafe fn read(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range, and mapped memory is coherent.
        unsafe {
            let Some(from) = self.buffer.mapped(offset) else {
                return self.transfers.read(&self.buffer, offset, to);
            };
            ptr::copy_nonoverlapping(from, to.as_mut_ptr(), to.len());
        }
        Ok(())
    }

    unsafe fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range. Every submission sees what the host wrote to
        // coherent memory.
        unsafe {
            let Some(to) = self.buffer.mapped(offset) else {
                return self.transfers.write(&self.buffer, offset, from);
            };
            ptr::copy_nonoverlapping(from.as_ptr(), to, from.len());
        }
        Ok(())
    }

    unsafe fn map(&self, range: MappedRange, visit: &mut dyn FnMut(*mut u8)) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.transfers.map(&self.buffer, range, visit) }
    }
}
