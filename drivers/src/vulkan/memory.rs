//! Buffers, which are cut from larger allocations, and the host's copies to and from them.

use std::ptr;
use std::sync::Arc;

use ash::vk::{self, MemoryPropertyFlags as Property};
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};

use super::context::VulkanContext;
use super::failed;
use super::timeline::VulkanTimeline;
use crate::sync::Mutex;
use crate::{DeviceMemory, Error, MappedRange, Placement, Result};

const ALIGNMENT: u64 = 128;
/// Blocks start small, so that a short program does not wait for much memory, and double from
/// there.
const FIRST_BLOCK_BYTES: u64 = 16 << 20;
const LARGEST_BLOCK_BYTES: u64 = 256 << 20;
/// The most that a read or write stages at once.
const STAGING_BYTES: usize = 8 << 20;

/// A device's allocator, and the timeline for its staged copies.
pub(super) struct VulkanHeap {
    // The allocator is dropped before the context, since it frees its blocks through the device.
    allocator: Mutex<Allocator>,
    transfers: VulkanTimeline,
    context: Arc<VulkanContext>,
}

impl VulkanHeap {
    pub fn new(context: &Arc<VulkanContext>) -> Result<Self> {
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: context.instance.clone(),
            device: context.device.clone(),
            physical_device: context.physical,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: AllocationSizes::new(FIRST_BLOCK_BYTES, FIRST_BLOCK_BYTES)
                .with_max_device_memblock_size(LARGEST_BLOCK_BYTES)
                .with_max_host_memblock_size(LARGEST_BLOCK_BYTES),
        });
        let allocator = allocator
            .map_err(|error| Error::Failed(format!("the Vulkan allocator failed: {error}")))?;
        Ok(Self {
            allocator: Mutex::new(allocator),
            transfers: VulkanTimeline::new(context, context.queues.len() - 1)?,
            context: context.clone(),
        })
    }

    fn allocate(
        &self,
        requirements: vk::MemoryRequirements,
        placement: Placement,
    ) -> Result<Allocation> {
        let allocation = self.allocator.lock().allocate(&AllocationCreateDesc {
            name: "",
            requirements: requirements.alignment(requirements.alignment.max(ALIGNMENT)),
            location: match placement {
                Placement::Device => MemoryLocation::GpuOnly,
                // Always mapped and coherent, and cached if the device has such memory.
                Placement::Host => MemoryLocation::GpuToCpu,
            },
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        });
        allocation.map_err(|error| match error {
            AllocationError::OutOfMemory => Error::OutOfMemory(format!(
                "the device has no room for {} more bytes",
                requirements.size
            )),
            other => {
                Error::Failed(format!("allocating {} bytes failed: {other}", requirements.size))
            }
        })
    }
}

pub(super) struct VulkanBuffer {
    heap: Arc<VulkanHeap>,
    handle: vk::Buffer,
    allocation: Allocation,
    placement: Placement,
    address: u64,
}

impl VulkanBuffer {
    pub fn new(heap: &Arc<VulkanHeap>, bytes: u64, placement: Placement) -> Result<Self> {
        let VulkanContext { device, limits, .. } = &*heap.context;
        if bytes > limits.allocation_bytes {
            let most = limits.allocation_bytes;
            return Err(Error::OutOfMemory(format!(
                "{bytes} bytes are more than the {most} of one allocation"
            )));
        }
        // Without 8-bit storage, kernels reach the last byte through the word that holds it.
        let info = vk::BufferCreateInfo::default().size(bytes.max(1).next_multiple_of(4)).usage(
            vk::BufferUsageFlags::STORAGE_BUFFER
                | vk::BufferUsageFlags::UNIFORM_BUFFER
                | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS
                | vk::BufferUsageFlags::TRANSFER_SRC
                | vk::BufferUsageFlags::TRANSFER_DST,
        );
        // SAFETY: the size is within the device's limit, and device addresses are enabled.
        let handle =
            unsafe { device.create_buffer(&info, None) }.map_err(failed("vkCreateBuffer"))?;
        let mut buffer = Self {
            heap: heap.clone(),
            handle,
            allocation: Allocation::default(),
            placement,
            address: 0,
        };
        // SAFETY: the buffer is new, and gets memory that meets its requirements before its address
        // is asked for.
        unsafe {
            buffer.allocation =
                heap.allocate(device.get_buffer_memory_requirements(handle), placement)?;
            device
                .bind_buffer_memory(handle, buffer.allocation.memory(), buffer.allocation.offset())
                .map_err(failed("vkBindBufferMemory"))?;
            buffer.address = device
                .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(handle));
        }
        if !buffer.address.is_multiple_of(ALIGNMENT) {
            return Err(Error::Failed(format!(
                "the Vulkan driver's memory is not aligned to {ALIGNMENT} bytes"
            )));
        }
        Ok(buffer)
    }

    pub fn handle(&self) -> vk::Buffer {
        self.handle
    }

    /// Returns the host's pointer to the byte at `offset`, or `None` if staging is the quicker or
    /// the only way. Device memory is mapped where it is the host's own, as on integrated GPUs.
    fn mapped(&self, offset: u64) -> Option<*mut u8> {
        let is_quick = self
            .allocation
            .memory_properties()
            .contains(Property::HOST_COHERENT | Property::HOST_CACHED);
        if !is_quick && self.placement != Placement::Host {
            return None;
        }
        let start = self.allocation.mapped_ptr()?;
        Some(start.as_ptr().cast::<u8>().wrapping_add(offset as usize))
    }

    fn staging(&self, bytes: usize) -> Result<Self> {
        Self::new(&self.heap, bytes.min(STAGING_BYTES) as u64, Placement::Host)
    }

    /// # Safety
    /// As for [`DeviceMemory::read`].
    unsafe fn read_staged(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        let staging = self.staging(to.len())?;
        for (piece, at) in to.chunks_mut(STAGING_BYTES).zip((offset..).step_by(STAGING_BYTES)) {
            // SAFETY: the piece fits the staging buffer, which nothing else knows of.
            unsafe {
                self.copy_to(
                    &staging,
                    vk::BufferCopy { src_offset: at, dst_offset: 0, size: piece.len() as u64 },
                )?;
                staging.read(0, piece)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`DeviceMemory::write`].
    unsafe fn write_staged(&self, offset: u64, from: &[u8]) -> Result<()> {
        let staging = self.staging(from.len())?;
        for (piece, at) in from.chunks(STAGING_BYTES).zip((offset..).step_by(STAGING_BYTES)) {
            // SAFETY: the piece fits the staging buffer, which nothing else knows of.
            unsafe {
                staging.write(0, piece)?;
                staging.copy_to(
                    self,
                    vk::BufferCopy { src_offset: 0, dst_offset: at, size: piece.len() as u64 },
                )?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// The region is within both buffers.
    unsafe fn copy_to(&self, to: &Self, region: vk::BufferCopy) -> Result<()> {
        let VulkanHeap { transfers, context, .. } = &*self.heap;
        // SAFETY: both buffers are borrowed until the copy is done.
        let fence = unsafe {
            transfers.submit(std::iter::empty(), |commands| {
                commands.wait_for_earlier();
                context.device.cmd_copy_buffer(commands.buffer, self.handle, to.handle, &[region]);
                Ok(())
            })
        };
        transfers.wait(fence?)
    }
}

impl DeviceMemory for VulkanBuffer {
    fn address(&self) -> Option<u64> {
        Some(self.address)
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        self.mapped(0)
    }

    unsafe fn read(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range, and mapped memory is coherent.
        unsafe {
            let Some(from) = self.mapped(offset) else { return self.read_staged(offset, to) };
            ptr::copy_nonoverlapping(from, to.as_mut_ptr(), to.len());
        }
        Ok(())
    }

    unsafe fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range. Every submission sees what the host wrote to
        // coherent memory.
        unsafe {
            let Some(to) = self.mapped(offset) else { return self.write_staged(offset, from) };
            ptr::copy_nonoverlapping(from.as_ptr(), to, from.len());
        }
        Ok(())
    }

    unsafe fn map(&self, range: MappedRange, visit: &mut dyn FnMut(*mut u8)) -> Result<()> {
        let size = range.bytes as u64;
        // Mapped memory may be scarce, and a copy needs little of it.
        let Ok(staging) = Self::new(&self.heap, size, Placement::Host) else { return Ok(()) };
        let Some(pointer) = staging.mapped(0) else { return Ok(()) };
        let download = vk::BufferCopy { src_offset: range.offset, dst_offset: 0, size };
        let upload = vk::BufferCopy { src_offset: 0, dst_offset: range.offset, size };
        // SAFETY: the caller vouches for the range, and the staging buffer has its size.
        unsafe {
            self.copy_to(&staging, download)?;
            visit(pointer);
            if range.writes {
                staging.copy_to(self, upload)?;
            }
        }
        Ok(())
    }
}

impl Drop for VulkanBuffer {
    fn drop(&mut self) {
        // SAFETY: memory outlives the work that uses it.
        unsafe { self.heap.context.device.destroy_buffer(self.handle, None) };
        let freed = self.heap.allocator.lock().free(std::mem::take(&mut self.allocation));
        debug_assert!(freed.is_ok(), "the allocation is this allocator's");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vulkan::adapter::tests::{TURN, adapters};

    /// Software devices map all their memory, so on them only this test stages copies as a discrete
    /// GPU does.
    #[test]
    fn staging_moves_ranges_of_several_pieces() {
        let _turn = TURN.lock();
        for adapter in adapters() {
            let heap = Arc::new(
                VulkanHeap::new(&Arc::new(VulkanContext::new(&adapter, &adapter.info).unwrap()))
                    .unwrap(),
            );
            let mut expected: Vec<u8> =
                (0..251).collect::<Vec<_>>().repeat(2 * STAGING_BYTES / 251 + 9);
            let buffer =
                VulkanBuffer::new(&heap, expected.len() as u64, Placement::Device).unwrap();
            let mut whole = vec![0; expected.len()];
            let mut part = vec![0; STAGING_BYTES + 5];
            // SAFETY: the ranges are in bounds, and nothing else uses the buffer.
            unsafe {
                buffer.write(0, &expected).unwrap();
                expected.copy_within(..STAGING_BYTES + 3, 7);
                buffer.write_staged(7, &expected[7..STAGING_BYTES + 10]).unwrap();
                buffer.read(0, &mut whole).unwrap();
                buffer.read_staged(3, &mut part).unwrap();
            }
            assert!(whole == expected);
            assert!(part == expected[3..STAGING_BYTES + 8]);
        }
    }
}
