//! Small pieces of memory that host and kernels both reach, kept for the next launch: drivers are slow to allocate.

use std::sync::Arc;

use petrary_drivers::sync::Mutex;
use petrary_drivers::{Memory, Placement};
use rustc_hash::FxHashMap;

use super::Engine;
use crate::error::Result;

/// Also the alignment of every piece.
const SMALLEST: usize = 128;
const CHUNK: usize = 16 << 10;

#[derive(Clone)]
pub struct Piece {
    pub memory: Arc<dyn Memory>,
    pub offset: u64,
    bytes: usize,
}

/// The free pieces of each size.
#[derive(Default)]
pub struct Scratch(Mutex<FxHashMap<usize, Vec<Piece>>>);

impl Scratch {
    /// A piece holds zeros at first, and later what it was given back with.
    pub fn take(&self, engine: &Engine, bytes: usize) -> Result<Piece> {
        engine.check_process()?;
        let bytes = bytes.next_power_of_two().max(SMALLEST);
        if let Some(piece) = self.0.lock().get_mut(&bytes).and_then(Vec::pop) {
            return Ok(piece);
        }
        // Memory that is bound is one object to its driver, which the host may not touch while any kernel has it.
        let chunk = if engine.binds_memory { bytes } else { bytes.max(CHUNK) };
        let memory = engine.allocate_anew(chunk as u64, Placement::Host)?;
        // SAFETY: the memory is new, and that large.
        unsafe { memory.write(0, &vec![0; chunk]) }.map_err(|error| engine.error(error))?;
        let piece = |offset: usize| Piece { memory: memory.clone(), offset: offset as u64, bytes };
        self.0.lock().entry(bytes).or_default().extend((bytes..chunk).step_by(bytes).map(piece));
        Ok(piece(0))
    }

    pub fn give_back(&self, piece: Piece) {
        self.0.lock().entry(piece.bytes).or_default().push(piece);
    }
}
