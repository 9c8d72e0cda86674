//! The small host-visible memories of one launch: its fault records, its `printf` output, and the
//! bytes that it uploads.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use petrary_drivers::Command;
use petrary_jit::ir::FaultKind;
use petrary_target::fault;
use smallvec::SmallVec;

use super::engine::Engine;
use super::node::CommandNode;
use super::output::PrintfOutput;
use super::scratch::{ScratchPool, ScratchSlice};
use super::watchdog::TimeLimitGuard;
use crate::error::{Error, Result};
use crate::plain::as_bytes_mut;

/// The distance between the fault records of several launches.
pub(crate) const FAULT_STRIDE: usize = fault::RECORD_BYTES.next_power_of_two();
const _: () =
    assert!(fault::RECORD_BYTES <= fault::RELAY_OFFSET && fault::RELAY_OFFSET + 8 <= FAULT_STRIDE);

/// The most rounds that run after the queue of children was first full. The children that fitted
/// still run, but what they enqueue could fill the queue again for ever.
const MAX_ROUNDS_SINCE_FULL: u32 = 64;

/// Gives meaning to the numbers that one kernel leaves for the host. The scheduler knows nothing of
/// programs, so `program` implements this.
pub(crate) trait KernelDecoder: Send + Sync {
    fn time_limit(&self) -> Option<Duration>;

    /// Returns the fault that a record describes, if it holds one.
    fn decode_fault(&self, record: &[u8; fault::RECORD_BYTES]) -> Option<Error>;

    /// Formats the words that the kernel's `printf` calls wrote. `data_address` is the kernel's
    /// pointer to the program's data.
    fn format_output(&self, words: &[u64], data_address: u64) -> Vec<u8>;
}

/// The decoder for each fault record of a command.
pub(crate) type KernelDecoders = SmallVec<[Arc<dyn KernelDecoder>; 1]>;

/// The host-visible memory that one command holds until it finishes.
#[derive(Default)]
pub(crate) struct HostRecords {
    /// A fault record for each kernel.
    faults: Option<(ScratchSlice, KernelDecoders)>,
    watch: Option<Box<TimeLimitGuard>>,
    output: Option<PrintfOutput>,
    /// The bytes that the job's commands copy to the device.
    staging: Vec<ScratchSlice>,
    /// The arguments that do not fit their dispatch's argument block.
    arguments: Vec<ScratchSlice>,
    /// The copies that bring `arguments` to the device.
    uploads: Vec<Command>,
    /// The rounds of children that have started since their queue was first full.
    rounds_since_full: u32,
}

/// A device's free slices for each kind of record.
#[derive(Default)]
pub(super) struct ScratchPools {
    faults: ScratchPool,
    outputs: ScratchPool,
    staging: ScratchPool,
    arguments: ScratchPool,
}

impl ScratchPools {
    /// Frees the unused slices of every kind, and returns their size in bytes.
    pub fn release(&self) -> u64 {
        let Self { faults, outputs, staging, arguments } = self;
        faults.release() + outputs.release() + staging.release() + arguments.release()
    }
}

impl HostRecords {
    /// Provides a zeroed fault record for each decoder. A kernel with a time limit must be the only
    /// one.
    pub fn for_faults(
        &mut self,
        engine: &Engine,
        decoders: KernelDecoders,
    ) -> Result<&ScratchSlice> {
        let slice = engine.scratch.faults.take_with_device_copy(
            engine,
            decoders.len() * FAULT_STRIDE,
            |chunk| clear_device_copy(engine, chunk),
        )?;
        if let Some(limit) = decoders[0].time_limit() {
            // SAFETY: only code for the CPU has a time limit.
            self.watch = Some(Box::new(unsafe { TimeLimitGuard::new(&slice, limit) }?));
        }
        Ok(&self.faults.insert((slice, decoders)).0)
    }

    /// Returns the flag that is set when the launch's time limit passes, if it has one.
    pub fn time_limit_flag(&self) -> Option<Arc<AtomicBool>> {
        self.watch.as_ref().map(|watch| watch.has_expired.clone())
    }

    /// Provides empty memory for `printf`.
    pub fn for_output(
        &mut self,
        engine: &Engine,
        decoder: Arc<dyn KernelDecoder>,
        data_address: u64,
    ) -> Result<&ScratchSlice> {
        let slice = engine.scratch.outputs.take(engine, petrary_jit::print::OUTPUT_BYTES)?;
        Ok(&self.output.insert(PrintfOutput { slice, decoder, data_address }).slice)
    }

    pub(super) fn prints(&self) -> bool {
        self.output.is_some()
    }

    /// Puts bytes in staging memory, from which a command can copy them to the device.
    pub fn stage(&mut self, engine: &Engine, bytes: &[u8]) -> Result<&ScratchSlice> {
        let slice = engine.scratch.staging.take(engine, bytes.len())?;
        // SAFETY: the slice is large enough, and nothing uses a slice that was free.
        unsafe { slice.memory.write(slice.offset, bytes) }.map_err(|error| engine.error(error))?;
        Ok(self.staging.push_mut(slice))
    }

    /// Provides spilled arguments, which a kernel can read once the commands of
    /// [`Self::take_uploads`] have run.
    pub fn for_arguments(&mut self, engine: &Engine, bytes: &[u8]) -> Result<&ScratchSlice> {
        let slice =
            engine.scratch.arguments.take_with_device_copy(engine, bytes.len(), |_| Ok(()))?;
        // SAFETY: the slice is large enough, and nothing uses a slice that was free.
        unsafe { slice.memory.write(slice.offset, bytes) }.map_err(|error| engine.error(error))?;
        if let Some(device_copy) = &slice.device_copy {
            self.uploads.push(Command::Copy {
                from: slice.memory.clone(),
                from_offset: slice.offset,
                to: device_copy.clone(),
                to_offset: slice.offset,
                bytes: bytes.len() as u64,
            });
        }
        Ok(self.arguments.push_mut(slice))
    }

    pub(super) fn take_uploads(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.uploads)
    }

    /// Returns whether a fault cancels the remaining children, as a panic would. After a skipped
    /// operation they might never end.
    ///
    /// # Safety
    /// No round of the launch is running.
    pub(super) unsafe fn must_cancel_children(&mut self, engine: &Engine) -> Result<bool> {
        let Some((slice, _)) = &self.faults else { return Ok(false) };
        let mut record = [0u32; 2];
        // SAFETY: no round is running, and a fault record is larger than two words.
        unsafe { slice.memory.read(slice.offset, as_bytes_mut(&mut record)) }
            .map_err(|error| engine.error(error))?;
        let [site, kind] = record;
        if site != 0 && kind == FaultKind::NotEnqueued as u32 {
            self.rounds_since_full += 1;
            return Ok(self.rounds_since_full > MAX_ROUNDS_SINCE_FULL);
        }
        Ok(site != 0)
    }

    /// Prints the kernel's output, recycles the memory, and returns the first fault. Call this only
    /// when the device is done with the records.
    pub(super) fn collect(self, node: &CommandNode) -> Option<Error> {
        let Self { faults, watch, output, staging, arguments, .. } = self;
        drop(watch);
        for slice in staging {
            node.engine().scratch.staging.recycle(slice);
        }
        for slice in arguments {
            node.engine().scratch.arguments.recycle(slice);
        }
        let mut print_error = None;
        if let Some(output) = output {
            // SAFETY: the launch has completed.
            match unsafe { output.flush() } {
                Ok(()) => node.engine().scratch.outputs.recycle(output.slice),
                Err(error) => print_error = Some(node.engine().error(error)),
            }
        }
        let Some((slice, decoders)) = faults else { return print_error };
        first_fault(node.engine(), slice, &decoders).or(print_error)
    }
}

/// Returns the first fault in the records. The slice is recycled only if it is zero again.
fn first_fault(
    engine: &Engine,
    slice: ScratchSlice,
    decoders: &[Arc<dyn KernelDecoder>],
) -> Option<Error> {
    let mut bytes: SmallVec<[u8; FAULT_STRIDE]> =
        smallvec::smallvec![0; decoders.len() * FAULT_STRIDE];
    // SAFETY: the slice is large enough, and its command has completed.
    if let Err(error) = unsafe { slice.memory.read(slice.offset, &mut bytes) } {
        return Some(engine.error(error));
    }
    let fault = bytes
        .chunks(FAULT_STRIDE)
        .zip(decoders)
        .find_map(|(record, decoder)| decoder.decode_fault(record.first_chunk()?));
    let mut is_clear = bytes.iter().fold(0, |all, byte| all | byte) == 0;
    if !is_clear {
        bytes.fill(0);
        // SAFETY: the slice is large enough, and its command has completed.
        let written = unsafe { slice.memory.write(slice.offset, &bytes) };
        is_clear = written.is_ok() && clear_device_copy(engine, &slice).is_ok();
    }
    if is_clear {
        engine.scratch.faults.recycle(slice);
    }
    fault
}

/// Clears each record in the slice's device copy, and stores in it the distance to its host copy.
/// No kernel may be using the records.
fn clear_device_copy(engine: &Engine, slice: &ScratchSlice) -> Result<()> {
    let Some(device_copy) = &slice.device_copy else { return Ok(()) };
    let [host, device] = [&slice.memory, device_copy]
        .map(|memory| memory.address().expect("bound memory has no device copy"));
    let mut record = [0; FAULT_STRIDE];
    record[fault::RELAY_OFFSET..][..8].copy_from_slice(&host.wrapping_sub(device).to_le_bytes());
    // SAFETY: the device copy is as large as the slice, and nothing else uses it.
    unsafe { device_copy.write(slice.offset, &record.repeat(slice.bytes / FAULT_STRIDE)) }
        .map_err(|error| engine.error(error))
}
