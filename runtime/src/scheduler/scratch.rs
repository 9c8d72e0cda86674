//! Small slices of memory that both the host and kernels can reach. They are pooled for later
//! launches, because drivers are slow to allocate.

use std::sync::Arc;

use petrary_drivers::sync::Mutex;
use petrary_drivers::{DeviceMemory, Placement};
use petrary_target::DeviceKind;
use rustc_hash::FxHashMap;

use super::engine::Engine;
use crate::error::Result;

/// The smallest size of a slice, which is also the alignment of every slice.
const MIN_SLICE_BYTES: usize = 128;
/// The size of the allocations that small slices are cut from.
const CHUNK_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct ScratchSlice {
    pub memory: Arc<dyn DeviceMemory>,
    /// Device memory with a slice at the same offset. Kernels use that instead, since each access
    /// to the host's memory would cross the bus.
    pub device_copy: Option<Arc<dyn DeviceMemory>>,
    pub offset: u64,
    pub bytes: usize,
}

impl ScratchSlice {
    /// Returns the memory to pass to a kernel.
    pub fn for_kernels(&self) -> &Arc<dyn DeviceMemory> {
        self.device_copy.as_ref().unwrap_or(&self.memory)
    }
}

/// The free slices of each size.
#[derive(Default)]
pub struct ScratchPool(Mutex<FxHashMap<usize, Vec<ScratchSlice>>>);

impl ScratchPool {
    /// Returns a slice. A new slice holds zeros, and a recycled one holds what it was recycled
    /// with.
    pub fn take(&self, engine: &Engine, bytes: usize) -> Result<ScratchSlice> {
        self.take_or_allocate(engine, bytes, |_| Ok(()))
    }

    /// Like [`Self::take`], but on a discrete GPU the slice has a device copy. `prepare`
    /// initialises each new chunk of memory, which may hold many slices.
    pub fn take_with_device_copy(
        &self,
        engine: &Engine,
        bytes: usize,
        prepare: impl FnOnce(&ScratchSlice) -> Result<()>,
    ) -> Result<ScratchSlice> {
        self.take_or_allocate(engine, bytes, |chunk| {
            if engine.info.kind == DeviceKind::DiscreteGpu && !engine.binds_memory {
                chunk.device_copy =
                    Some(engine.allocate_from_driver(chunk.bytes as u64, Placement::Device)?);
                prepare(chunk)?;
            }
            Ok(())
        })
    }

    fn take_or_allocate(
        &self,
        engine: &Engine,
        bytes: usize,
        finish: impl FnOnce(&mut ScratchSlice) -> Result<()>,
    ) -> Result<ScratchSlice> {
        engine.check_process()?;
        let bytes = bytes.next_power_of_two().max(MIN_SLICE_BYTES);
        let free = self.0.lock().get_mut(&bytes).and_then(Vec::pop);
        if let Some(slice) = free {
            return Ok(slice);
        }
        // Bound memory is one object to its driver, and the host may not touch it while any kernel
        // uses it. So slices cannot share it.
        let chunk_bytes = if engine.binds_memory { bytes } else { bytes.max(CHUNK_BYTES) };
        let memory = engine.allocate_from_driver(chunk_bytes as u64, Placement::Host)?;
        // SAFETY: the memory is new, and holds `chunk_bytes`.
        unsafe { memory.write(0, &vec![0; chunk_bytes]) }.map_err(|error| engine.error(error))?;
        let mut chunk = ScratchSlice { memory, device_copy: None, offset: 0, bytes: chunk_bytes };
        finish(&mut chunk)?;
        let slice = |offset: usize| ScratchSlice { offset: offset as u64, bytes, ..chunk.clone() };
        self.0
            .lock()
            .entry(bytes)
            .or_default()
            .extend((bytes..chunk_bytes).step_by(bytes).map(slice));
        Ok(slice(0))
    }

    /// Frees the unused slices, and returns their size in bytes.
    pub fn release(&self) -> u64 {
        let unused = std::mem::take(&mut *self.0.lock());
        unused.values().flatten().map(|slice| slice.bytes as u64).sum()
    }

    pub fn recycle(&self, slice: ScratchSlice) {
        self.0.lock().entry(slice.bytes).or_default().push(slice);
    }
}
