//! Copies between the device and the host's ordinary memory, or another device.
//!
//! NVIDIA's driver stages a copy in its own pinned memory on one thread. A copy that deserves
//! several threads goes through our own staging buffers instead.

use std::ffi::c_void;
use std::sync::Arc;

use super::api::{CudaHandle, output};
use super::context::{CudaContext, CudaStream};
use crate::staging::{PIECE_BYTES, StagingPool};
use crate::sync::Mutex;
use crate::{MappedRange, Result};

/// The largest staging buffer that is kept for the next mapping. Pinning memory is slow.
const MAX_KEPT_MAPPING_BYTES: usize = 256 << 20;

/// The streams and staging buffers for copies to and from the host.
pub struct Transfers {
    pub stream: CudaStream,
    staging: StagingPool<StagingBuffer>,
    /// The staging buffer of the last mapping.
    spare_mapping: Mutex<Option<StagingBuffer>>,
}

/// Pinned memory for one piece of a copy or for a mapping, with a stream of its own.
struct StagingBuffer {
    stream: CudaStream,
    memory: CudaHandle<c_void>,
    bytes: usize,
}

/// Copies to the device, and waits. CUDA's synchronous copies would also wait for the program's
/// default stream, and may return before the bytes have reached the device.
///
/// # Safety
/// The range of device memory is valid, and nothing else uses it.
unsafe fn upload(stream: &CudaStream, to: u64, from: *const c_void, bytes: usize) -> Result<()> {
    // SAFETY: the caller vouches for the range, and the copy ends before this returns.
    stream.context.enter(|api| unsafe {
        api.cuMemcpyHtoDAsync_v2(to, from, bytes, stream.handle.0).check()?;
        api.cuStreamSynchronize(stream.handle.0).check()
    })
}

/// Copies from the device, and waits.
///
/// # Safety
/// As for [`upload`].
unsafe fn download(stream: &CudaStream, to: *mut c_void, from: u64, bytes: usize) -> Result<()> {
    // SAFETY: the caller vouches for the range, and the copy ends before this returns.
    stream.context.enter(|api| unsafe {
        api.cuMemcpyDtoHAsync_v2(to, from, bytes, stream.handle.0).check()?;
        api.cuStreamSynchronize(stream.handle.0).check()
    })
}

impl Transfers {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        Ok(Self {
            stream: CudaStream::new(context)?,
            staging: StagingPool::new(),
            spare_mapping: Mutex::default(),
        })
    }

    /// # Safety
    /// As for [`upload`].
    pub unsafe fn write(&self, address: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range. A staging buffer has room for a piece.
        unsafe {
            let Some(stages) = self.stages_for(from.len()) else {
                return upload(&self.stream, address, from.as_ptr().cast(), from.len());
            };
            self.staging.copy_in_parallel(
                stages,
                address,
                from.chunks(PIECE_BYTES),
                |StagingBuffer { stream, memory, .. }, address, piece| {
                    memory.0.copy_from_nonoverlapping(piece.as_ptr().cast(), piece.len());
                    upload(stream, address, memory.0, piece.len())
                },
            )
        }
    }

    /// # Safety
    /// As for [`upload`].
    pub unsafe fn read(&self, address: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range. A staging buffer has room for a piece.
        unsafe {
            let Some(stages) = self.stages_for(to.len()) else {
                return download(&self.stream, to.as_mut_ptr().cast(), address, to.len());
            };
            self.staging.copy_in_parallel(
                stages,
                address,
                to.chunks_mut(PIECE_BYTES),
                |StagingBuffer { stream, memory, .. }, address, piece| {
                    download(stream, memory.0, address, piece.len())?;
                    memory.0.copy_to_nonoverlapping(piece.as_mut_ptr().cast(), piece.len());
                    Ok(())
                },
            )
        }
    }

    /// Copies from another device's memory to this one's, and waits.
    ///
    /// # Safety
    /// As for [`upload`], on both devices.
    pub unsafe fn copy_from_peer(
        &self,
        to: u64,
        peer: &Self,
        from: u64,
        bytes: usize,
    ) -> Result<()> {
        let own = &self.stream.context;
        let other = &peer.stream.context;
        let stream = self.stream.handle.0;
        own.connect_to(other)?;
        other.connect_to(own)?;
        // SAFETY: the caller vouches for the ranges, and the copy ends before this returns.
        own.enter(|api| unsafe {
            api.cuMemcpyPeerAsync(to, own.handle.0, from, other.handle.0, bytes, stream).check()?;
            api.cuStreamSynchronize(stream).check()
        })
    }

    /// Does [`crate::DeviceMemory::map`] for the memory at `start`, through pinned memory.
    ///
    /// # Safety
    /// As for [`upload`].
    pub unsafe fn map(
        &self,
        start: u64,
        range: MappedRange,
        visit: &mut dyn FnMut(*mut u8),
    ) -> Result<()> {
        let MappedRange { offset, bytes, writes } = range;
        let spare = self.spare_mapping.lock().take_if(|spare| spare.bytes >= bytes);
        let pin = || StagingBuffer::new(&self.stream.context, bytes).ok();
        // The system limits pinned memory, and a copy needs little of it.
        let Some(staging) = spare.or_else(pin) else { return Ok(()) };
        // SAFETY: the caller vouches for the range, and the staging buffer has room for it.
        unsafe {
            download(&staging.stream, staging.memory.0, start + offset, bytes)?;
            visit(staging.memory.0.cast());
            if writes {
                upload(&staging.stream, start + offset, staging.memory.0, bytes)?;
            }
        }
        if staging.bytes <= MAX_KEPT_MAPPING_BYTES {
            *self.spare_mapping.lock() = Some(staging);
        }
        Ok(())
    }

    /// Returns a staging buffer for each thread of a copy. Returns `None` if the copy is too small
    /// for several threads, or if there is no memory for the buffers.
    fn stages_for(&self, bytes: usize) -> Option<Vec<StagingBuffer>> {
        let threads = self.staging.threads_for(bytes);
        if threads == 1 {
            return None;
        }
        self.staging.take(threads, || StagingBuffer::new(&self.stream.context, PIECE_BYTES)).ok()
    }
}

impl StagingBuffer {
    fn new(context: &Arc<CudaContext>, bytes: usize) -> Result<Self> {
        let stream = CudaStream::new(context)?;
        // SAFETY: the call writes its output.
        let memory = context
            .enter(|api| unsafe { output(|pointer| api.cuMemHostAlloc(pointer, bytes, 0)) })?;
        Ok(Self { stream, memory: CudaHandle(memory), bytes })
    }
}

impl Drop for StagingBuffer {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and each copy has been waited for.
        self.stream.context.clean_up(|api| unsafe { api.cuMemFreeHost(self.memory.0) });
    }
}
