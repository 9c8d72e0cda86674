//! Steps of a sequence that are bound once, and replayed as one command.

use std::collections::BTreeSet;
use std::sync::Arc;

use petrary_drivers::{Command, Dispatch, NativeRecording};
use petrary_target::layout::MemoryRole;
use serde_json::json;

use super::SequenceStep;
use super::accesses::SequenceAccesses;
use crate::error::Result;
use crate::event::Event;
use crate::launch::LaunchMemories;
use crate::queue::Queue;
use crate::scheduler::{
    AccessMode, BufferAccesses, BufferStorage, CommandWork, DeviceAllocation, DeviceJob, Engine,
    FAULT_STRIDE, KernelDecoders, RawBuffer,
};
use crate::trace::Label;

/// The bound dispatches of consecutive steps.
pub(super) struct RecordedSteps {
    /// The driver's own recording, such as a CUDA graph, which it creates at the first replay.
    recording: Arc<NativeRecording>,
    dispatches: Arc<[Dispatch]>,
    /// For each step, the index of its first dispatch, and its memories.
    steps: Vec<(usize, LaunchMemories)>,
    accesses: BufferAccesses,
    /// A fault record for each step, which every replay clears and copies out, and their decoders.
    faults: Option<(Arc<DeviceAllocation>, KernelDecoders)>,
}

impl RecordedSteps {
    /// Binds the steps to their memory.
    pub fn bind(engine: &Arc<Engine>, steps: &mut [SequenceStep]) -> Result<Self> {
        let mut accesses = SequenceAccesses::default();
        let mut faults = None;
        if steps.iter().any(|step| step.chosen_kernel().layout().can_fault()) {
            let bytes = (steps.len() * FAULT_STRIDE) as u64;
            let storage = BufferStorage::new(engine.allocate(bytes)?, bytes, false);
            let records = RawBuffer { storage, range: 0..bytes };
            let allocation = accesses.add(engine, &records, AccessMode::Update)?;
            // Each step has a record of its own, so the records cause no conflict.
            accesses.skip_step();
            let decoders = steps.iter().map(|step| step.chosen_kernel().decoder()).collect();
            faults = Some((allocation, decoders));
        }
        let mut dispatches = Vec::new();
        let mut bound_steps = Vec::new();
        for (index, step) in steps.iter_mut().enumerate() {
            let access = |buffer: &RawBuffer, mode| accesses.add(engine, buffer, mode);
            let mut memories =
                LaunchMemories::of_buffers(engine, step.chosen_kernel(), &step.arguments, access)?;
            if let Some((records, _)) = &faults {
                let start = (index * FAULT_STRIDE) as u64;
                memories.set(
                    MemoryRole::Faults,
                    &records.memory,
                    start..start + FAULT_STRIDE as u64,
                );
            }
            let mut own = step.encode(engine, memories.clone())?;
            if let Some(first) = own.first_mut() {
                let is_concurrent = accesses.end_step();
                first.is_independent = is_concurrent && !dispatches.is_empty();
            } else {
                accesses.skip_step();
            }
            bound_steps.push((dispatches.len(), memories));
            dispatches.extend(own);
            step.has_changed = false;
        }
        Ok(Self {
            recording: Arc::default(),
            dispatches: dispatches.into(),
            steps: bound_steps,
            accesses: accesses.finish(),
            faults,
        })
    }

    /// Returns whether a buffer has left the memory that the steps are bound to.
    pub fn is_stale(&self) -> bool {
        self.accesses.0.iter().any(|access| !access.storage.is_in(&access.allocation))
    }

    /// Encodes the arguments of the steps whose values have changed.
    pub fn update_arguments(
        &mut self,
        engine: &Arc<Engine>,
        steps: &mut [SequenceStep],
    ) -> Result<()> {
        if !steps.iter().any(|step| step.has_changed) {
            return Ok(());
        }
        let mut dispatches = self.dispatches.to_vec();
        for (step, (first, memories)) in steps.iter_mut().zip(&self.steps) {
            if step.has_changed {
                let fresh = step.encode(engine, memories.clone())?;
                for (old, new) in dispatches[*first..].iter_mut().zip(fresh) {
                    old.arguments = new.arguments;
                }
                step.has_changed = false;
            }
        }
        self.dispatches = dispatches.into();
        Ok(())
    }

    /// Schedules one replay.
    ///
    /// # Safety
    /// As for [`Queue::launch`], for each step.
    pub unsafe fn schedule(&self, queue: &Queue, steps: &[SequenceStep]) -> Result<Event> {
        let engine = queue.engine();
        let mut job = DeviceJob::default();
        if !self.dispatches.is_empty() {
            job.commands.push(Command::Recorded {
                recording: self.recording.clone(),
                dispatches: self.dispatches.clone(),
            });
        }
        if let Some((records, decoders)) = &self.faults {
            let memory = &records.memory;
            let bytes = (decoders.len() * FAULT_STRIDE) as u64;
            let on_host = job.records.for_faults(engine, decoders.clone())?;
            let clear = Command::Fill { memory: memory.clone(), offset: 0, bytes, word: 0 };
            let copy_out = Command::Copy {
                from: memory.clone(),
                from_offset: 0,
                to: on_host.memory.clone(),
                to_offset: on_host.offset,
                bytes,
            };
            job.commands.insert(0, clear);
            job.commands.push(copy_out);
        }
        let label = Label::start(&engine.id, "launch", || {
            let kernels = BTreeSet::from_iter(steps.iter().map(|step| step.kernel.title()));
            let variants = steps.iter().filter(|step| step.chosen_kernel().is_variant()).count();
            let details =
                json!({"launches": steps.len(), "variants": variants, "kernels": kernels});
            ("sequence".into(), details)
        });
        // SAFETY: the accesses hold all the memory, and the caller guarantees that the kernels stay
        // within it.
        unsafe { queue.start(self.accesses.clone(), CommandWork::Device(job), label) }
    }
}
