//! Launches that are recorded once and replayed.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use petrary_drivers::{Command, Dispatch, NativeRecording};
use petrary_jit::layout::MemoryRole;

use crate::block::Block;
use crate::error::{Error, Result};
use crate::launch::{self, Argument, Encoder, Pass, Plan};
use crate::program::{Built, Kernel};
use crate::queue::Queue;
use crate::range::Range;
use crate::scheduler::{
    Access, Accesses, Allocation, Event, FAULT_STRIDE, Job, Mode, Records, Reporters, Work,
};
use crate::trace::Label;

/// Launches that are checked and encoded once, and then replayed as a CUDA graph, as Vulkan command
/// buffers, or as one submission. It keeps its buffers alive.
///
/// ```
/// # use petrary::{block, Device};
/// # let device = Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let (mut x, dt) = (device.zeros::<f32>(2)?, 1.0f32);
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
    number: u64,
    queue: Queue,
    steps: Vec<Launch>,
    /// Empty after a change that takes a new recording.
    runs: Vec<Run>,
}

/// One launch of a [`Sequence`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    sequence: u64,
    index: usize,
}

struct Launch {
    kernel: Arc<Built>,
    /// The kernel's variant for these arguments, or else the kernel itself.
    code: Arc<Built>,
    range: Range,
    arguments: Vec<Pass<'static>>,
    plan: Plan,
    has_changed: bool,
}

enum Run {
    /// A step that needs the host or fresh memory each time.
    Single(usize),
    Recorded(std::ops::Range<usize>, Option<Box<Encoded>>),
}

struct Encoded {
    recording: Arc<NativeRecording>,
    dispatches: Arc<[Dispatch]>,
    /// For each step, its first dispatch and the memories behind its arguments.
    steps: Vec<(usize, launch::Memories)>,
    accesses: Accesses,
    /// A record for each step, which a replay copies out and clears.
    faults: Option<(Arc<Allocation>, Reporters)>,
}

impl Sequence {
    pub(crate) fn new(queue: &Queue) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self {
            number: MADE.fetch_add(1, Relaxed),
            queue: queue.clone(),
            steps: Vec::new(),
            runs: Vec::new(),
        }
    }

    /// Records what [`Queue::enqueue`] would start.
    pub fn enqueue(&mut self, range: impl Into<Range>, block: Block<'_>) -> Result<Step> {
        let range = range.into();
        self.add(block.kernel(self.queue.device(), range)?, range, block.arguments())
    }

    /// Records what [`Queue::launch`] would start.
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
        self.add(kernel.built.clone(), range.into(), &self.queue.pass(kernel, arguments)?)
    }

    fn add(&mut self, kernel: Arc<Built>, range: Range, arguments: &[Pass<'_>]) -> Result<Step> {
        let (plan, code) = plan(&self.queue, &kernel, range, arguments)?;
        let arguments = arguments.iter().map(Pass::to_owned).collect();
        self.steps.push(Launch { kernel, code, range, arguments, plan, has_changed: false });
        self.runs.clear();
        Ok(Step { sequence: self.number, index: self.steps.len() - 1 })
    }

    /// Changes what a step has captured under this name, or been passed, for the replays to come. A
    /// new value is cheap. Another buffer has the sequence recorded anew, and so has a value that
    /// brings back checks which were proved needless.
    pub fn set(&mut self, step: Step, name: &str, value: &dyn Argument) -> Result<()> {
        let launch = self.steps.get_mut(step.index).filter(|_| step.sequence == self.number);
        let launch = launch.ok_or_else(|| Error::invalid("the step is of another sequence"))?;
        let index = launch::index_of(launch.kernel.signature(), name)?;
        let mut arguments = launch.arguments.clone();
        arguments[index] = value.pass().to_owned();
        let (plan, code) = plan(&self.queue, &launch.kernel, launch.range, &arguments)?;
        let is_new_value = arguments[index].is_value() && launch.arguments[index].is_value();
        if !is_new_value || !Arc::ptr_eq(&code, &launch.code) {
            self.runs.clear();
        }
        launch.plan = plan;
        launch.code = code;
        launch.arguments = arguments;
        launch.has_changed = true;
        Ok(())
    }

    /// Starts all steps, with the outcome of running them in order, and returns without waiting for
    /// them.
    pub fn replay(&mut self) -> Result<Event> {
        if self.runs.is_empty() {
            self.divide();
        }
        let mut last = None;
        for run in &mut self.runs {
            let queue = self.queue.after(&last);
            // SAFETY: each step is a block, or was vouched for when it was recorded.
            last = Some(unsafe {
                match run {
                    Run::Single(index) => {
                        let Launch { kernel, range, arguments, .. } = &self.steps[*index];
                        launch::start(&queue, kernel, *range, arguments)
                    }
                    Run::Recorded(range, encoded) => {
                        Encoded::replay(encoded, &queue, &mut self.steps[range.clone()])
                    }
                }
            }?);
        }
        last.map_or_else(|| self.queue.marker(), Ok)
    }

    fn divide(&mut self) {
        for (index, Launch { code, plan, .. }) in self.steps.iter().enumerate() {
            let is_special = |(memory, _): &(MemoryRole, _)| {
                matches!(
                    memory,
                    MemoryRole::Queue | MemoryRole::Output | MemoryRole::Spill | MemoryRole::Shadow
                )
            };
            let has_time_limit = code.checks().time_limit_ms.is_some();
            match self.runs.last_mut() {
                _ if code.layout().uses.iter().any(is_special)
                    || !plan.slots.is_empty()
                    || has_time_limit =>
                {
                    self.runs.push(Run::Single(index))
                }
                Some(Run::Recorded(range, _)) => range.end += 1,
                _ => self.runs.push(Run::Recorded(index..index + 1, None)),
            }
        }
    }
}

/// Checks a launch, and chooses its code.
fn plan(
    queue: &Queue,
    kernel: &Arc<Built>,
    range: Range,
    arguments: &[Pass<'_>],
) -> Result<(Plan, Arc<Built>)> {
    if arguments.iter().any(Pass::is_cuda_memory) {
        return Err(Error::invalid("a sequence cannot keep another library's buffer alive"));
    }
    let plan = Plan::new(queue.engine(), kernel, range, arguments)?;
    let variant = launch::choose_variant(queue, kernel, range, &plan, arguments)?;
    Ok((plan, variant.unwrap_or_else(|| kernel.clone())))
}

impl Encoded {
    /// # Safety
    /// As for [`launch::start`], for each step.
    unsafe fn replay(
        kept: &mut Option<Box<Self>>,
        queue: &Queue,
        steps: &mut [Launch],
    ) -> Result<Event> {
        let engine = queue.engine();
        let has_moved = |access: &Access| !access.storage.is_in(&access.allocation);
        kept.take_if(|encoded| encoded.accesses.0.iter().any(has_moved));
        let encoded = match kept {
            Some(encoded) => encoded,
            None => kept.insert(Box::new(Self::new(queue, steps)?)),
        };
        if steps.iter().any(|step| step.has_changed) {
            let mut dispatches = encoded.dispatches.to_vec();
            for (step, (first, memories)) in
                steps.iter_mut().zip(&encoded.steps).filter(|(step, _)| step.has_changed)
            {
                let fresh = step.encode(queue, memories.clone())?;
                dispatches[*first..]
                    .iter_mut()
                    .zip(fresh)
                    .for_each(|(old, new)| old.arguments = new.arguments);
                step.has_changed = false;
            }
            encoded.dispatches = dispatches.into();
        }
        let mut job = Job::default();
        let accesses = encoded.accesses.clone();
        if !encoded.dispatches.is_empty() {
            job.commands.push(Command::Recorded {
                recording: encoded.recording.clone(),
                dispatches: encoded.dispatches.clone(),
            });
        }
        if let Some((records, reporters)) = &encoded.faults {
            let memory = &records.memory;
            let bytes = (reporters.len() * FAULT_STRIDE) as u64;
            let piece = job.records.for_faults(engine, reporters.clone())?;
            let to = piece.memory.clone();
            let to_offset = piece.offset;
            job.commands
                .insert(0, Command::Fill { memory: memory.clone(), offset: 0, bytes, word: 0 });
            job.commands.push(Command::Copy {
                from: memory.clone(),
                from_offset: 0,
                to,
                to_offset,
                bytes,
            });
        }
        let label = Label::start(&engine.id, "launch", || {
            let kernels = BTreeSet::from_iter(steps.iter().map(|step| step.kernel.title()));
            let variants =
                steps.iter().filter(|step| !Arc::ptr_eq(&step.code, &step.kernel)).count();
            (
                "sequence".into(),
                serde_json::json!({"launches": steps.len(), "variants": variants, "kernels": kernels}),
            )
        });
        // SAFETY: the caller's, and the accesses hold all the memory.
        unsafe { queue.start(accesses, Work::Device(job), label) }
    }

    fn new(queue: &Queue, steps: &mut [Launch]) -> Result<Self> {
        let engine = queue.engine();
        let mut accesses = Accesses::default();
        let mut faults = None;
        if steps.iter().any(|step| step.code.layout().can_fault()) {
            let bytes = (steps.len() * FAULT_STRIDE) as u64;
            let records = crate::scheduler::Storage::new(engine.allocate(bytes)?, bytes, false);
            let allocation = accesses.add(engine, &records, 0..bytes, Mode::Update)?.clone();
            faults =
                Some((allocation, steps.iter().map(|step| step.code.reporter.clone()).collect()));
        }
        let mut dispatches = Vec::new();
        let mut encoded_steps = Vec::new();
        let mut beside = 0..0;
        for (index, step) in steps.iter_mut().enumerate() {
            let first = accesses.0.len();
            let mut memories =
                launch::Memories::of_buffers(engine, &step.code, &step.arguments, &mut accesses)?;
            if let Some((records, _)) = &faults {
                let start = (index * FAULT_STRIDE) as u64;
                memories.set(
                    MemoryRole::Faults,
                    &records.memory,
                    start..start + FAULT_STRIDE as u64,
                );
            }
            let mut own = step.encode(queue, memories.clone())?;
            let earlier = &accesses.0[beside.clone()];
            let new = &accesses.0[first..];
            let overlaps = !dispatches.is_empty()
                && !new.iter().any(|new| earlier.iter().any(|old| new.conflicts_with(old)));
            if let Some(dispatch) = own.first_mut() {
                dispatch.is_independent = overlaps;
                beside = if overlaps { beside.start } else { first }..accesses.0.len();
            }
            encoded_steps.push((dispatches.len(), memories));
            dispatches.extend(own);
            step.has_changed = false;
        }
        accesses.merge_equal();
        Ok(Self {
            recording: Arc::default(),
            dispatches: dispatches.into(),
            steps: encoded_steps,
            accesses,
            faults,
        })
    }
}

impl Launch {
    fn encode(&self, queue: &Queue, memories: launch::Memories) -> Result<Vec<Dispatch>> {
        let mut encoder =
            Encoder::new(queue.engine(), &self.code, &self.arguments, &self.plan.slots, memories);
        self.plan.dispatches(&mut encoder, &mut Records::default()).collect()
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        // A forked child must not hand its parent's recordings and kernels back to the driver.
        if self.queue.is_inherited() {
            std::mem::forget((std::mem::take(&mut self.runs), std::mem::take(&mut self.steps)));
        }
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sequence({} steps on {})", self.steps.len(), self.queue.device().id())
    }
}
