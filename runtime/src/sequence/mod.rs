//! Sequences: launches that are recorded once, and replayed many times.

mod accesses;
mod recorded;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use petrary_drivers::Dispatch;
use petrary_target::layout::MemoryRole;
use recorded::RecordedSteps;

use crate::block::Block;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::kernel::Kernel;
use crate::launch::{
    self, Argument, DispatchEncoder, ErasedArgument, LaunchCode, LaunchContext, LaunchMemories,
    LaunchPlan, LaunchRequest, LaunchUse,
};
use crate::program::LoadedKernel;
use crate::queue::Queue;
use crate::range::Range;
use crate::scheduler::{Engine, HostRecords};

/// Launches that are checked and encoded once, and then replayed as a CUDA graph, as Vulkan command
/// buffers, or as one submission. A sequence keeps its buffers alive.
///
/// ```
/// # use petrary::{block, Device};
/// # let device = Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let mut x = device.zeros::<f32>(2)?;
/// let dt = 1.0f32;
/// let mut sequence = queue.sequence();
/// let step = sequence.enqueue(2, block!(|i| x[i] += dt))?;
/// sequence.enqueue(2, block!(|i| x[i] *= 2.0))?;
/// sequence.replay()?;
/// sequence.set(step, "dt", &0.5f32)?;
/// sequence.replay()?;
/// assert_eq!(queue.read(&x)?, [5.0; 2]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub struct Sequence {
    /// Identifies the sequence to its [`Step`]s.
    number: u64,
    queue: Queue,
    steps: Vec<SequenceStep>,
    /// The commands of a replay. The list is empty after a change that needs a new recording.
    parts: Vec<SequencePart>,
    /// The events of the last replay's commands.
    replayed: Vec<Event>,
}

/// The handle of one launch in a [`Sequence`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    sequence: u64,
    index: usize,
}

/// A launch that has been checked, and whose code has been chosen.
struct SequenceStep {
    kernel: Arc<LoadedKernel>,
    range: Range,
    arguments: Vec<ErasedArgument<'static>>,
    plan: LaunchPlan,
    code: LaunchCode,
    /// Whether an argument has changed since the step was last encoded.
    has_changed: bool,
}

/// One command of a replay.
enum SequencePart {
    /// A step that cannot be recorded, and is an ordinary launch in each replay.
    Single(usize),
    /// Consecutive steps, with their recording once a replay has bound them.
    Recorded(std::ops::Range<usize>, Option<Box<RecordedSteps>>),
}

impl Queue {
    /// Creates an empty sequence of launches, which replays on this queue.
    pub fn sequence(&self) -> Sequence {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let number = NEXT_NUMBER.fetch_add(1, Relaxed);
        Sequence {
            number,
            queue: self.clone(),
            steps: Vec::new(),
            parts: Vec::new(),
            replayed: Vec::new(),
        }
    }
}

impl Sequence {
    /// Returns the queue on which the sequence replays.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Records the launch that [`Queue::enqueue`] would start.
    pub fn enqueue(&mut self, range: impl Into<Range>, block: Block<'_>) -> Result<Step> {
        let range = range.into();
        let kernel = &block.kernel(self.queue.device(), range)?;
        self.add(LaunchRequest { kernel, range, arguments: block.arguments() })
    }

    /// Records the launch that [`Queue::launch`] would start.
    ///
    /// # Safety
    /// As for [`Queue::launch`], in every replay, and with every argument that is [set](Self::set)
    /// later.
    pub unsafe fn launch(
        &mut self,
        range: impl Into<Range>,
        kernel: &Kernel,
        arguments: &[&dyn Argument],
    ) -> Result<Step> {
        let range = range.into();
        let arguments = &self.queue.erase_arguments(kernel, range, arguments)?;
        self.add(LaunchRequest { kernel: &kernel.loaded, range, arguments })
    }

    fn add(&mut self, request: LaunchRequest<'_>) -> Result<Step> {
        let (plan, code) = check_and_choose(self.queue.launch_context(), request)?;
        self.steps.push(SequenceStep {
            kernel: request.kernel.clone(),
            range: request.range,
            arguments: request.arguments.iter().map(ErasedArgument::to_owned).collect(),
            plan,
            code,
            has_changed: false,
        });
        self.parts.clear();
        Ok(Step { sequence: self.number, index: self.steps.len() - 1 })
    }

    /// Changes a step's capture or argument of this name, for all later replays. A new value is
    /// cheap. A different buffer makes the sequence record itself again, and so does a value that
    /// needs checks which had been proved unnecessary.
    pub fn set(&mut self, step: Step, name: &str, value: &dyn Argument) -> Result<()> {
        if step.sequence != self.number {
            return Err(Error::invalid("the step belongs to another sequence"));
        }
        let step = &mut self.steps[step.index];
        let index = launch::index_of(step.kernel.signature(), name)?;
        let mut arguments = step.arguments.clone();
        arguments[index] = value.erase().to_owned();
        let request = LaunchRequest { arguments: &arguments, ..step.request() };
        let (plan, code) = check_and_choose(self.queue.launch_context(), request)?;
        let is_new_value = arguments[index].is_value() && step.arguments[index].is_value();
        let is_same_code =
            Arc::ptr_eq(code.variant.as_ref().unwrap_or(&step.kernel), step.chosen_kernel());
        if !is_new_value || !is_same_code {
            self.parts.clear();
        }
        step.plan = plan;
        step.code = code;
        step.arguments = arguments;
        step.has_changed = true;
        Ok(())
    }

    /// Starts all steps, and returns without waiting. The result is the same as if they ran in
    /// order. It inherits an error of the last replay only if that has not been returned yet.
    pub fn replay(&mut self) -> Result<Event> {
        if self.parts.is_empty() {
            self.split_into_parts();
        }
        self.forget_reported_failures();
        for part in &mut self.parts {
            let queue = self.queue.after(self.replayed.last());
            // SAFETY: each step is a block, or its caller guaranteed its safety when recording it.
            self.replayed.push(unsafe { part.start(&queue, &mut self.steps) }?);
        }
        match self.replayed.last() {
            Some(event) => Ok(event.clone()),
            None => self.queue.marker(),
        }
    }

    /// Keeps an error of the last replay from the next, if the program has been given it. It would
    /// otherwise stay for ever in the buffers that only the steps read.
    fn forget_reported_failures(&mut self) {
        for event in self.replayed.drain(..).filter(|event| event.node.has_reported_failure()) {
            let arguments = self.steps.iter().flat_map(|step| &step.arguments);
            let indirect = self.queue.launch_context().indirect;
            for buffer in arguments.filter_map(ErasedArgument::buffer).chain(indirect) {
                buffer.storage.forget_writer(buffer.reach().range.clone(), &event.node);
            }
        }
    }

    fn split_into_parts(&mut self) {
        for (index, step) in self.steps.iter().enumerate() {
            if !step.can_be_recorded() {
                self.parts.push(SequencePart::Single(index));
            } else if let Some(SequencePart::Recorded(range, _)) = self.parts.last_mut() {
                range.end += 1;
            } else {
                self.parts.push(SequencePart::Recorded(index..index + 1, None));
            }
        }
    }
}

/// Takes the first two steps of a launch.
fn check_and_choose(
    context: LaunchContext<'_>,
    request: LaunchRequest<'_>,
) -> Result<(LaunchPlan, LaunchCode)> {
    if request.arguments.iter().any(ErasedArgument::is_foreign) {
        return Err(Error::invalid("a sequence cannot keep another library's buffer alive"));
    }
    let mut plan = LaunchPlan::check(context.engine(), request)?;
    launch::record::launch(context, request, &plan)?;
    let code = LaunchCode::choose(context, request, &mut plan, LaunchUse::Replayed)?;
    Ok((plan, code))
}

impl SequencePart {
    /// # Safety
    /// As for [`Queue::launch`], for each step.
    unsafe fn start(&mut self, queue: &Queue, steps: &mut [SequenceStep]) -> Result<Event> {
        match self {
            // SAFETY: the caller upholds the same contract.
            Self::Single(index) => unsafe { queue.start_launch(steps[*index].request()) },
            Self::Recorded(range, kept) => {
                let engine = queue.engine();
                let steps = &mut steps[range.clone()];
                kept.take_if(|recorded| recorded.is_stale());
                let recorded = match kept {
                    Some(recorded) => recorded,
                    None => kept.insert(Box::new(RecordedSteps::bind(engine, steps)?)),
                };
                recorded.update_arguments(engine, steps)?;
                // SAFETY: the caller upholds the same contract.
                unsafe { recorded.schedule(queue, steps) }
            }
        }
    }
}

impl SequenceStep {
    fn request(&self) -> LaunchRequest<'_> {
        LaunchRequest { kernel: &self.kernel, range: self.range, arguments: &self.arguments }
    }

    /// Returns the kernel's variant for these arguments, or else its general code.
    fn chosen_kernel(&self) -> &Arc<LoadedKernel> {
        self.code.variant.as_ref().unwrap_or(&self.kernel)
    }

    /// Returns whether the step can run with no help from the host, and with no fresh memory.
    fn can_be_recorded(&self) -> bool {
        let kernel = self.chosen_kernel();
        let per_launch =
            [MemoryRole::Queue, MemoryRole::Output, MemoryRole::Spill, MemoryRole::Shadow];
        let needs_fresh_memory =
            per_launch.into_iter().any(|role| kernel.layout().uses_memory(role));
        !needs_fresh_memory
            && !self.code.follows_svm
            && self.code.binding_map.is_empty()
            && kernel.checks().time_limit_ms.is_none()
    }

    fn encode(&self, engine: &Arc<Engine>, memories: LaunchMemories) -> Result<Vec<Dispatch>> {
        let LaunchCode { binding_map, entry_points, .. } = &self.code;
        let mut encoder = DispatchEncoder::new(
            engine,
            self.chosen_kernel(),
            &self.arguments,
            binding_map,
            memories,
        );
        let mut records = HostRecords::default();
        encoder.encode_plan(&self.plan, entry_points.iter().cloned(), &mut records).collect()
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        // A forked child must not hand its parent's recordings and kernels back to the driver.
        if self.queue.is_inherited() {
            std::mem::forget(std::mem::take(&mut self.parts));
            std::mem::forget(std::mem::take(&mut self.steps));
        }
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sequence({} steps on {})", self.steps.len(), self.queue.device().id())
    }
}
