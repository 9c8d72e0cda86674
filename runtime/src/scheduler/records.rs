//! The small memories through which one launch and the host talk.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use petrary_drivers::Command;
use petrary_jit::ir::FaultKind;
use petrary_target::fault;
use smallvec::SmallVec;

use super::scratch::{Piece, Scratch};
use super::watchdog::Watch;
use super::{Engine, Node, Reporter, output};
use crate::error::{Error, Result};
use crate::plain::as_bytes_mut;
use crate::program::Outline;

/// The distance between the fault records of several launches.
pub(crate) const FAULT_STRIDE: usize = fault::RECORD_BYTES.next_power_of_two();
const _: () =
    assert!(fault::RECORD_BYTES <= fault::RELAY_OFFSET && fault::RELAY_OFFSET + 8 <= FAULT_STRIDE);

/// The children that found room in a full queue still run, but what they enqueue may fill it again
/// for ever.
const MOST_ROUNDS_SINCE_FULL: u32 = 64;

pub(crate) type Reporters = SmallVec<[Arc<Reporter>; 1]>;

#[derive(Default)]
pub(crate) struct Records {
    /// A fault record for each kernel.
    faults: Option<(Piece, Reporters)>,
    watch: Option<Box<Watch>>,
    /// The memory for `printf`, the program whose strings it names, and the integer of that
    /// program's data.
    pub(super) output: Option<(Piece, Arc<Outline>, u64)>,
    spills: Vec<Piece>,
    /// The arguments that do not travel with their dispatches.
    arguments: Vec<Piece>,
    /// The copies that bring those to the device.
    uploads: Vec<Command>,
    /// The rounds of children that have started since their queue was first full.
    rounds_since_full: u32,
}

#[derive(Default)]
pub(super) struct Spares {
    faults: Scratch,
    outputs: Scratch,
    spills: Scratch,
    arguments: Scratch,
}

impl Spares {
    /// Frees the unused pieces of every kind, and returns their size in bytes.
    pub fn release(&self) -> u64 {
        let Self { faults, outputs, spills, arguments } = self;
        faults.release() + outputs.release() + spills.release() + arguments.release()
    }
}

impl Records {
    /// Records of zeros. A kernel with a time limit has its record alone.
    pub fn for_faults(&mut self, engine: &Engine, reporters: Reporters) -> Result<&Piece> {
        let piece = engine.spares.faults.take_with_twin(
            engine,
            reporters.len() * FAULT_STRIDE,
            |chunk| clear_twin(engine, chunk),
        )?;
        if let Some(limit) =
            reporters[0].legend.as_ref().and_then(|legend| legend.checks.time_limit_ms)
        {
            // SAFETY: only code for the CPU has a time limit.
            self.watch =
                Some(Box::new(unsafe { Watch::new(&piece, Duration::from_millis(limit.into())) }?));
        }
        Ok(&self.faults.insert((piece, reporters)).0)
    }

    /// If the launch has a time limit.
    pub fn time_is_up(&self) -> Option<Arc<AtomicBool>> {
        self.watch.as_ref().map(|watch| watch.is_up.clone())
    }

    /// Memory for `printf`, with nothing in it.
    pub fn for_output(
        &mut self,
        engine: &Engine,
        outline: &Arc<Outline>,
        data: u64,
    ) -> Result<&Piece> {
        let piece = engine.spares.outputs.take(engine, petrary_jit::print::OUTPUT_BYTES)?;
        Ok(&self.output.insert((piece, outline.clone(), data)).0)
    }

    /// Bytes for a command to copy to the device.
    pub fn spill(&mut self, engine: &Engine, bytes: &[u8]) -> Result<&Piece> {
        let piece = engine.spares.spills.take(engine, bytes.len())?;
        // SAFETY: the piece is that large, and nothing uses one that was free.
        unsafe { piece.memory.write(piece.offset, bytes) }.map_err(|error| engine.error(error))?;
        Ok(self.spills.push_mut(piece))
    }

    /// Bytes for a kernel to read, once the commands of [`Self::take_uploads`] have run.
    pub fn for_arguments(&mut self, engine: &Engine, bytes: &[u8]) -> Result<&Piece> {
        let piece = engine.spares.arguments.take_with_twin(engine, bytes.len(), |_| Ok(()))?;
        // SAFETY: the piece is that large, and nothing uses one that was free.
        unsafe { piece.memory.write(piece.offset, bytes) }.map_err(|error| engine.error(error))?;
        if let Some(twin) = &piece.twin {
            self.uploads.push(Command::Copy {
                from: piece.memory.clone(),
                from_offset: piece.offset,
                to: twin.clone(),
                to_offset: piece.offset,
                bytes: bytes.len() as u64,
            });
        }
        Ok(self.arguments.push_mut(piece))
    }

    pub(super) fn take_uploads(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.uploads)
    }

    /// Whether a fault calls off the children that remain, as a panic would. After a skipped step
    /// they might never end.
    ///
    /// # Safety
    /// No round of the launch is running.
    pub(super) unsafe fn calls_off_children(&mut self, engine: &Engine) -> Result<bool> {
        let Some((piece, _)) = &self.faults else { return Ok(false) };
        let mut record = [0u32; 2];
        // SAFETY: the caller's, and a record is larger.
        unsafe { piece.memory.read(piece.offset, as_bytes_mut(&mut record)) }
            .map_err(|error| engine.error(error))?;
        let [site, kind] = record;
        if site != 0 && kind == FaultKind::NotEnqueued as u32 {
            self.rounds_since_full += 1;
            return Ok(self.rounds_since_full > MOST_ROUNDS_SINCE_FULL);
        }
        Ok(site != 0)
    }

    /// For when no device uses them any more. Prints, and returns the first fault.
    pub(super) fn collect(self, node: &Node) -> Option<Error> {
        let Self { faults, watch, output, spills, arguments, .. } = self;
        drop(watch);
        spills.into_iter().for_each(|piece| node.engine().spares.spills.give_back(piece));
        arguments.into_iter().for_each(|piece| node.engine().spares.arguments.give_back(piece));
        let unprinted = output.and_then(|(piece, outline, base)| {
            // SAFETY: its launch has completed.
            let outcome = unsafe { output::flush(&piece, &outline, base) };
            outcome
                .map(|()| node.engine().spares.outputs.give_back(piece))
                .map_err(|error| node.engine().error(error))
                .err()
        });
        faults
            .and_then(|(piece, reporters)| first_fault(node.engine(), piece, &reporters))
            .or(unprinted)
    }
}

/// Only records that are zero are used again.
fn first_fault(engine: &Engine, piece: Piece, reporters: &[Arc<Reporter>]) -> Option<Error> {
    let mut bytes: SmallVec<[u8; FAULT_STRIDE]> =
        smallvec::smallvec![0; reporters.len() * FAULT_STRIDE];
    // SAFETY: the piece is that large, and its command has completed.
    if let Err(error) = unsafe { piece.memory.read(piece.offset, &mut bytes) } {
        return Some(engine.error(error));
    }
    let fault = bytes
        .chunks(FAULT_STRIDE)
        .zip(reporters)
        .find_map(|(record, reporter)| reporter.decode(record.first_chunk()?));
    let is_clear = bytes.iter().fold(0, |all, byte| all | byte) == 0;
    bytes.fill(0);
    if is_clear
        // SAFETY: as above.
        || unsafe { piece.memory.write(piece.offset, &bytes) }.is_ok()
            && clear_twin(engine, &piece).is_ok()
    {
        engine.spares.faults.give_back(piece);
    }
    fault
}

/// Leaves each record in the piece's twin free, and leading to its place in the host's memory. No
/// kernel is using them.
fn clear_twin(engine: &Engine, piece: &Piece) -> Result<()> {
    let Some(twin) = &piece.twin else { return Ok(()) };
    let [host, device] =
        [&piece.memory, twin].map(|memory| memory.address().expect("bound memory has no twin"));
    let mut record = [0; FAULT_STRIDE];
    record[fault::RELAY_OFFSET..][..8].copy_from_slice(&host.wrapping_sub(device).to_le_bytes());
    // SAFETY: the twin is as large as the piece, and nothing else uses it.
    unsafe { twin.write(piece.offset, &record.repeat(piece.bytes / FAULT_STRIDE)) }
        .map_err(|error| engine.error(error))
}
