//! The host's copies to and from memory that it cannot map.

use std::sync::Arc;

use ash::vk;

use super::context::VulkanContext;
use super::heap::{HeapBuffer, VulkanHeap};
use super::timeline::VulkanTimeline;
use crate::staging::{PIECE_BYTES, StagingPool};
use crate::{MappedRange, Placement, Result};

/// The timeline and the staging buffers for copies to and from the host.
pub(super) struct VulkanTransfers {
    timeline: VulkanTimeline,
    staging: StagingPool<HeapBuffer>,
    pub heap: Arc<VulkanHeap>,
}

/// Returns the host's pointer to a staging buffer.
fn start_of(stage: &HeapBuffer) -> *mut u8 {
    stage.mapped(0).expect("the host's memory is always mapped")
}

fn region(src_offset: u64, dst_offset: u64, bytes: usize) -> vk::BufferCopy {
    vk::BufferCopy { src_offset, dst_offset, size: bytes as u64 }
}

impl VulkanTransfers {
    pub fn new(context: &Arc<VulkanContext>) -> Result<Self> {
        Ok(Self {
            timeline: VulkanTimeline::new(context, context.queues.len() - 1)?,
            staging: StagingPool::new(),
            heap: Arc::new(VulkanHeap::new(context)?),
        })
    }

    fn stages_for(&self, bytes: usize) -> Result<Vec<HeapBuffer>> {
        let make = || HeapBuffer::new(&self.heap, PIECE_BYTES as u64, Placement::Host);
        self.staging.take(self.staging.threads_for(bytes), make)
    }

    /// # Safety
    /// As for [`crate::DeviceMemory::read`].
    pub unsafe fn read(&self, from: &HeapBuffer, offset: u64, to: &mut [u8]) -> Result<()> {
        let stages = self.stages_for(to.len())?;
        let pieces = to.chunks_mut(PIECE_BYTES);
        // SAFETY: the caller vouches for the range. A staging buffer has room for a piece.
        self.staging.copy_in_parallel(stages, offset, pieces, |stage, offset, piece| unsafe {
            self.copy(from, stage, region(offset, 0, piece.len()))?;
            start_of(stage).copy_to_nonoverlapping(piece.as_mut_ptr(), piece.len());
            Ok(())
        })
    }

    /// # Safety
    /// As for [`crate::DeviceMemory::write`].
    pub unsafe fn write(&self, to: &HeapBuffer, offset: u64, from: &[u8]) -> Result<()> {
        let stages = self.stages_for(from.len())?;
        let pieces = from.chunks(PIECE_BYTES);
        // SAFETY: the caller vouches for the range. A staging buffer has room for a piece.
        self.staging.copy_in_parallel(stages, offset, pieces, |stage, offset, piece| unsafe {
            start_of(stage).copy_from_nonoverlapping(piece.as_ptr(), piece.len());
            self.copy(stage, to, region(0, offset, piece.len()))
        })
    }

    /// # Safety
    /// As for [`crate::DeviceMemory::map`].
    pub unsafe fn map(
        &self,
        buffer: &HeapBuffer,
        range: MappedRange,
        visit: &mut dyn FnMut(*mut u8),
    ) -> Result<()> {
        let MappedRange { offset, bytes, writes } = range;
        // Mapped memory may be scarce, and a copy needs little of it.
        let Ok(stage) = HeapBuffer::new(&self.heap, bytes as u64, Placement::Host) else {
            return Ok(());
        };
        // SAFETY: the caller vouches for the range, and the staging buffer has its size.
        unsafe {
            self.copy(buffer, &stage, region(offset, 0, bytes))?;
            visit(start_of(&stage));
            if writes {
                self.copy(&stage, buffer, region(0, offset, bytes))?;
            }
        }
        Ok(())
    }

    /// Copies between two buffers, and waits.
    ///
    /// # Safety
    /// The region is within both buffers.
    unsafe fn copy(
        &self,
        from: &HeapBuffer,
        to: &HeapBuffer,
        region: vk::BufferCopy,
    ) -> Result<()> {
        let device = &self.heap.context.device;
        // SAFETY: both buffers are borrowed until the copy is done.
        let fence = unsafe {
            self.timeline.submit(std::iter::empty(), |commands| {
                commands.wait_for_earlier();
                device.cmd_copy_buffer(commands.buffer, from.handle, to.handle, &[region]);
                Ok(())
            })
        };
        self.timeline.wait(fence?)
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
        const PART_BYTES: usize = 8 * PIECE_BYTES + 3;
        let _turn = TURN.lock();
        for adapter in adapters() {
            let context = Arc::new(VulkanContext::new(&adapter, &adapter.info).unwrap());
            let transfers = VulkanTransfers::new(&context).unwrap();
            let mut expected: Vec<u8> = Vec::from_iter(0..251).repeat(PART_BYTES / 251 + 9);
            let bytes = expected.len() as u64;
            let buffer = HeapBuffer::new(&transfers.heap, bytes, Placement::Device).unwrap();
            let mut whole = Vec::new();
            let mut part = vec![0; PART_BYTES];
            let range = MappedRange { offset: 0, bytes: expected.len(), writes: false };
            // SAFETY: the ranges are in bounds, and nothing else uses the buffer.
            unsafe {
                transfers.write(&buffer, 0, &expected).unwrap();
                expected.copy_within(..PART_BYTES, 7);
                transfers.write(&buffer, 7, &expected[7..][..PART_BYTES]).unwrap();
                let mut keep = |start: *mut u8| {
                    whole = std::slice::from_raw_parts(start, expected.len()).to_vec();
                };
                transfers.map(&buffer, range, &mut keep).unwrap();
                transfers.read(&buffer, 3, &mut part).unwrap();
            }
            assert!(whole == expected);
            assert!(part == expected[3..][..PART_BYTES]);
        }
    }
}
