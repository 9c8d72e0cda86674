//! The small memories through which one launch and the host talk.

use std::sync::Arc;

use petrary_jit::layout::FAULT_RECORD_BYTES;
use smallvec::SmallVec;

use super::scratch::{Piece, Scratch};
use super::{Engine, Node, faults, output};
use crate::error::{Error, Result};
use crate::program::Outline;

/// The distance between the fault records of several launches.
pub(crate) const FAULT_STRIDE: usize = FAULT_RECORD_BYTES.next_power_of_two();

#[derive(Default)]
pub(crate) struct Records {
    /// A fault record for each program, which names its sites.
    faults: Option<(Piece, SmallVec<[Arc<Outline>; 1]>)>,
    /// The memory for `printf`, the program whose strings it names, and the integer of that program's data.
    pub(super) output: Option<(Piece, Arc<Outline>, u64)>,
    spills: Vec<Piece>,
}

#[derive(Default)]
pub(super) struct Spares {
    faults: Scratch,
    outputs: Scratch,
    spills: Scratch,
}

impl Records {
    /// Records of zeros.
    pub fn for_faults(&mut self, engine: &Engine, outlines: SmallVec<[Arc<Outline>; 1]>) -> Result<&Piece> {
        Ok(&self.faults.insert((engine.spares.faults.take(engine, outlines.len() * FAULT_STRIDE)?, outlines)).0)
    }

    /// Memory for `printf`, with nothing in it.
    pub fn for_output(&mut self, engine: &Engine, outline: &Arc<Outline>, data: u64) -> Result<&Piece> {
        let piece = engine.spares.outputs.take(engine, petrary_jit::print::OUTPUT_BYTES)?;
        Ok(&self.output.insert((piece, outline.clone(), data)).0)
    }

    pub fn spill(&mut self, engine: &Engine, bytes: &[u8]) -> Result<&Piece> {
        let piece = engine.spares.spills.take(engine, bytes.len())?;
        // SAFETY: the piece is that large, and nothing uses one that was free.
        unsafe { piece.memory.write(piece.offset, bytes) }.map_err(|error| engine.error(error))?;
        Ok(self.spills.push_mut(piece))
    }

    /// For when no device uses them any more. Prints, and returns the first fault.
    pub(super) fn collect(self, node: &Node) -> Option<Error> {
        let Self { faults, output, spills } = self;
        spills.into_iter().for_each(|piece| node.engine().spares.spills.give_back(piece));
        let unprinted = output.and_then(|(piece, outline, base)| {
            // SAFETY: its launch has completed.
            let outcome = unsafe { output::flush(&piece, &outline, base) };
            outcome
                .map(|()| node.engine().spares.outputs.give_back(piece))
                .map_err(|error| node.engine().error(error))
                .err()
        });
        faults.and_then(|(piece, outlines)| first_fault(node.engine(), piece, &outlines)).or(unprinted)
    }
}

/// Only records that are zero are used again.
fn first_fault(engine: &Engine, piece: Piece, outlines: &[Arc<Outline>]) -> Option<Error> {
    let mut bytes: SmallVec<[u8; FAULT_STRIDE]> = smallvec::smallvec![0; outlines.len() * FAULT_STRIDE];
    // SAFETY: the piece is that large, and its command has completed.
    if let Err(error) = unsafe { piece.memory.read(piece.offset, &mut bytes) } {
        return Some(engine.error(error));
    }
    let fault = bytes
        .chunks(FAULT_STRIDE)
        .zip(outlines)
        .find_map(|(record, outline)| faults::decode(record.first_chunk()?, outline));
    bytes.fill(0);
    // SAFETY: as above.
    if fault.is_none() || unsafe { piece.memory.write(piece.offset, &bytes) }.is_ok() {
        engine.spares.faults.give_back(piece);
    }
    fault
}
