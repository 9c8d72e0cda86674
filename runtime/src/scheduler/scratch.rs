//! Small pieces of memory that host and kernels both reach, kept for the next launch: drivers are
//! slow to allocate.

use std::sync::Arc;

use petrary_drivers::sync::Mutex;
use petrary_drivers::{DeviceMemory, Placement};
use petrary_target::DeviceKind;
use rustc_hash::FxHashMap;

use super::Engine;
use crate::error::Result;

/// Also the alignment of every piece.
const SMALLEST: usize = 128;
const CHUNK: usize = 16 << 10;

#[derive(Clone)]
pub struct Piece {
    pub memory: Arc<dyn DeviceMemory>,
    /// Device memory with a place at the same offset. Kernels use that instead, since each access
    /// to the host's memory would cross the bus.
    pub twin: Option<Arc<dyn DeviceMemory>>,
    pub offset: u64,
    pub bytes: usize,
}

impl Piece {
    /// The memory that a kernel is given.
    pub fn for_kernels(&self) -> &Arc<dyn DeviceMemory> {
        self.twin.as_ref().unwrap_or(&self.memory)
    }
}

/// The free pieces of each size.
#[derive(Default)]
pub struct Scratch(Mutex<FxHashMap<usize, Vec<Piece>>>);

impl Scratch {
    /// A piece holds zeros at first, and later what it was given back with.
    pub fn take(&self, engine: &Engine, bytes: usize) -> Result<Piece> {
        self.take_or_allocate(engine, bytes, |_| Ok(()))
    }

    /// As [`Self::take`], but with a twin on a discrete GPU. `prepare` sets up new memory, which
    /// may hold many pieces.
    pub fn take_with_twin(
        &self,
        engine: &Engine,
        bytes: usize,
        prepare: impl FnOnce(&Piece) -> Result<()>,
    ) -> Result<Piece> {
        self.take_or_allocate(engine, bytes, |chunk| {
            if engine.info.kind == DeviceKind::DiscreteGpu && !engine.binds_memory {
                chunk.twin = Some(engine.allocate_anew(chunk.bytes as u64, Placement::Device)?);
                prepare(chunk)?;
            }
            Ok(())
        })
    }

    fn take_or_allocate(
        &self,
        engine: &Engine,
        bytes: usize,
        finish: impl FnOnce(&mut Piece) -> Result<()>,
    ) -> Result<Piece> {
        engine.check_process()?;
        let bytes = bytes.next_power_of_two().max(SMALLEST);
        if let Some(piece) = self.0.lock().get_mut(&bytes).and_then(Vec::pop) {
            return Ok(piece);
        }
        // Memory that is bound is one object to its driver, which the host may not touch while any
        // kernel has it.
        let chunk_bytes = if engine.binds_memory { bytes } else { bytes.max(CHUNK) };
        let memory = engine.allocate_anew(chunk_bytes as u64, Placement::Host)?;
        // SAFETY: the memory is new, and that large.
        unsafe { memory.write(0, &vec![0; chunk_bytes]) }.map_err(|error| engine.error(error))?;
        let mut chunk = Piece { memory, twin: None, offset: 0, bytes: chunk_bytes };
        finish(&mut chunk)?;
        let piece = |offset: usize| Piece { offset: offset as u64, bytes, ..chunk.clone() };
        self.0
            .lock()
            .entry(bytes)
            .or_default()
            .extend((bytes..chunk_bytes).step_by(bytes).map(piece));
        Ok(piece(0))
    }

    /// Frees the unused pieces, and returns their size in bytes.
    pub fn release(&self) -> u64 {
        let unused = std::mem::take(&mut *self.0.lock());
        unused.values().flatten().map(|piece| piece.bytes as u64).sum()
    }

    pub fn give_back(&self, piece: Piece) {
        self.0.lock().entry(piece.bytes).or_default().push(piece);
    }
}
