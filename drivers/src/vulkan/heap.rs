//! Buffers, which are cut from larger allocations.

use std::sync::Arc;

use ash::vk::{self, MemoryPropertyFlags as Property};
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};

use super::context::VulkanContext;
use super::failed;
use crate::sync::Mutex;
use crate::{Error, Placement, Result};

const ALIGNMENT: u64 = 128;
/// Blocks start small, so that a short program does not wait for much memory, and double from
/// there.
const FIRST_BLOCK_BYTES: u64 = 16 << 20;
const LARGEST_BLOCK_BYTES: u64 = 256 << 20;

/// A device's allocator.
pub(super) struct VulkanHeap {
    // The allocator is dropped before the context, since it frees its blocks through the device.
    allocator: Mutex<Allocator>,
    pub context: Arc<VulkanContext>,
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
        Ok(Self { allocator: Mutex::new(allocator), context: context.clone() })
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

/// A Vulkan buffer with its memory.
pub(super) struct HeapBuffer {
    heap: Arc<VulkanHeap>,
    pub handle: vk::Buffer,
    allocation: Allocation,
    placement: Placement,
    pub address: u64,
}

impl HeapBuffer {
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

    /// Returns the host's pointer to the byte at `offset`, or `None` if staging is the quicker or
    /// the only way. Device memory is mapped where it is the host's own, as on integrated GPUs.
    pub fn mapped(&self, offset: u64) -> Option<*mut u8> {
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
}

impl Drop for HeapBuffer {
    fn drop(&mut self) {
        // SAFETY: memory outlives the work that uses it.
        unsafe { self.heap.context.device.destroy_buffer(self.handle, None) };
        let freed = self.heap.allocator.lock().free(std::mem::take(&mut self.allocation));
        debug_assert!(freed.is_ok(), "the allocation is this allocator's");
    }
}
