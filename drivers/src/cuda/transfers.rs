//! Copies between the device and the host's ordinary memory.
//!
//! Only pinned memory crosses the bus. NVIDIA's driver stages a copy in its own pinned memory on
//! one thread, which is slower than the bus. So a large copy is shared among threads that each have
//! a staging buffer.

use std::ffi::c_void;
use std::sync::Arc;
use std::thread;

use super::api::{CudaHandle, output};
use super::context::{CudaContext, CudaStream};
use crate::sync::Mutex;
use crate::{MappedRange, Result};

const PIECE_BYTES: usize = 2 << 20;
/// A copy gets one thread for every this many bytes.
const BYTES_PER_THREAD: usize = 8 << 20;
const MAX_THREADS: usize = 8;
/// The largest staging buffer that is kept for the next mapping. Pinning memory is slow.
const MAX_KEPT_MAPPING_BYTES: usize = 256 << 20;

/// The streams and staging buffers for copies to and from the host.
pub struct Transfers {
    pub stream: CudaStream,
    cores: usize,
    spare: Mutex<Vec<StagingBuffer>>,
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
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            stream: CudaStream::new(context)?,
            cores,
            spare: Mutex::default(),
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
            self.copy_in_parallel(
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
            self.copy_in_parallel(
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
        let threads = (bytes / BYTES_PER_THREAD).min(self.cores).min(MAX_THREADS);
        if threads <= 1 {
            return None;
        }
        let pin = || StagingBuffer::new(&self.stream.context, PIECE_BYTES).ok();
        (0..threads).map(|_| self.spare.lock().pop().or_else(pin)).collect()
    }

    /// Copies the pieces on one thread for each staging buffer.
    fn copy_in_parallel<P>(
        &self,
        stages: Vec<StagingBuffer>,
        address: u64,
        pieces: impl Iterator<Item = P> + Send,
        copy: impl Fn(&StagingBuffer, u64, P) -> Result<()> + Sync,
    ) -> Result<()> {
        let pieces = Mutex::new((address..).step_by(PIECE_BYTES).zip(pieces));
        let work = |stage| {
            std::iter::from_fn(|| pieces.lock().next())
                .try_for_each(|(address, piece)| copy(stage, address, piece))
        };
        let outcome = thread::scope(|scope| {
            // If a thread cannot be started, the others copy its pieces.
            let start =
                |stage| thread::Builder::new().spawn_scoped(scope, move || work(stage)).ok();
            let helpers: Vec<_> = stages[1..].iter().filter_map(start).collect();
            let own = work(&stages[0]);
            helpers
                .into_iter()
                .map(|helper| helper.join().expect("a copy does not panic"))
                .fold(own, Result::and)
        });
        self.spare.lock().extend(stages);
        outcome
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
