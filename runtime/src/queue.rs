//! The queue, through which a program submits commands to a device.

use std::fmt;
use std::sync::Arc;

use petrary_target::fault::CheckLevel;

use crate::block::Block;
use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::kernel::Kernel;
use crate::launch::{self, Argument, ArgumentList, LaunchContext, LaunchRequest};
use crate::program::Loader;
use crate::range::Range;
use crate::scheduler::{
    BufferAccesses, CommandOrdering, CommandWork, Engine, QueueState, RawBuffer,
};
use crate::trace::Label;

const DEFAULT_CHILD_BYTES: u64 = 16 << 20;

/// A command queue, which starts work on a device. It corresponds to a CUDA stream or an OpenCL
/// command queue.
///
/// Commands are ordered by the bytes that they read and write, whichever queue, thread or device
/// they come from. The result is the same as if they ran one at a time, in the order in which they
/// were started. Commands that share no bytes may run concurrently.
///
/// A command's failure spreads to every command that depends on it, and to every buffer that those
/// commands write. Reading such a buffer returns the error once. After that, the buffer can be read
/// and used as the device left it.
///
/// Methods such as [`after`](Self::after) and [`timed`](Self::timed) return another handle to the
/// same queue.
#[derive(Clone)]
pub struct Queue {
    device: Device,
    loader: Arc<Loader>,
    state: Arc<QueueState>,
    pub(crate) ordering: CommandOrdering,
    /// The size of each launch's queue of child kernels.
    child_bytes: u64,
    /// The shared virtual memory that launches may reach, besides that of their arguments.
    pub(crate) indirect: Option<Arc<[RawBuffer]>>,
    /// Keeps the other library's stream in `ordering` alive.
    #[allow(dead_code)]
    pub(crate) peer_owner: Option<Arc<dyn Send + Sync>>,
}

impl Device {
    /// Creates a queue on this device.
    pub fn queue(&self) -> Result<Queue> {
        let loader = self.loader()?.clone();
        let state = Arc::<QueueState>::default();
        let ordering = CommandOrdering { queue: Some(state.clone()), ..CommandOrdering::default() };
        Ok(Queue {
            device: self.clone(),
            loader,
            state,
            ordering,
            child_bytes: DEFAULT_CHILD_BYTES,
            indirect: None,
            peer_owner: None,
        })
    }
}

impl Queue {
    /// Returns the queue's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns a handle whose commands also wait for these events, and fail if any of them fails.
    /// The events may be from any device.
    ///
    /// ```
    /// # use petrary::{block, Device, Signal};
    /// # let device = Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let go = Signal::new();
    /// let mut x = device.zeros::<u32>(4)?;
    /// let held = queue.after([go.event()]).enqueue(4, block!(|i| x[i] = 7))?;
    /// assert!(!held.is_done());
    /// go.complete();
    /// assert_eq!(queue.read(&x)?, [7; 4]);
    /// # Ok::<(), petrary::Error>(())
    /// ```
    #[must_use]
    pub fn after<'a>(&self, events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut queue = self.clone();
        queue.ordering.after.extend(events.into_iter().map(|event| event.node.clone()));
        queue
    }

    /// Returns a handle whose commands wait only for the events given to [`Queue::after`], as on an
    /// out-of-order queue in OpenCL. Commands that share bytes race unless an event orders them.
    /// Only a move between devices, and a write that invalidates another device's copy, wait for
    /// more.
    #[must_use]
    pub fn ordered_by_events(&self) -> Self {
        let mut queue = self.clone();
        queue.ordering.by_events_alone = true;
        queue
    }

    /// Like [`Queue::ordered_by_events`], but a command that waits for a [`Signal`](crate::Signal)
    /// does not block moves or writes on other devices, as OpenCL demands. Nor does it block
    /// ordinary queues.
    #[doc(hidden)]
    #[must_use]
    pub fn ordered_by_events_across_devices(&self) -> Self {
        let mut queue = self.ordered_by_events();
        queue.ordering.defers_behind_signals = true;
        queue
    }

    /// Returns a handle whose events have profiling [times](Event::times). Its commands are never
    /// batched.
    #[must_use]
    pub fn timed(&self) -> Self {
        let mut queue = self.clone();
        queue.ordering.is_timed = true;
        queue
    }

    /// Returns a handle whose launches each have this many bytes, in place of 16 MiB, for child
    /// kernels that have been enqueued and have not started. A child takes 8 bytes, and at most 8
    /// more for each value that it receives. The limit is 1 GiB.
    #[must_use]
    pub fn with_room_for_children(&self, bytes: usize) -> Self {
        Self { child_bytes: bytes.min(1 << 30) as u64, ..self.clone() }
    }

    /// Launches a block for each work-item of the range, and returns without waiting. A block's
    /// first launch on a device compiles it, or finds it in the cache. Changing a captured value
    /// never recompiles.
    pub fn enqueue(&self, range: impl Into<Range>, block: Block<'_>) -> Result<Event> {
        let range = range.into();
        let kernel = block.kernel(&self.device, range)?;
        let request = LaunchRequest { kernel: &kernel, range, arguments: block.arguments() };
        // SAFETY: a block checks every index, and its whole group reaches each barrier.
        unsafe { self.start_launch(request) }
    }

    /// Launches a kernel of a [`Program`](crate::Program), and returns without waiting. Positional
    /// arguments come first, and [named](crate::Named) ones follow.
    ///
    /// ```
    /// # use petrary::{Device, Named, Source};
    /// # let device = Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let text = "kernel void scale(global float *x, float a) { x[get_global_id(0)] *= a; }";
    /// let scale = device.build(&Source::new("scale.cl", text))?.kernel("scale")?;
    /// let x = device.buffer(&[1.0f32, 2.0])?;
    /// // SAFETY: each work-item stays within `x`.
    /// unsafe { queue.launch(x.len(), &scale, &[&x, &Named("a", &3.0f32)]) }?;
    /// assert_eq!(queue.read(&x)?, [3.0, 6.0]);
    /// # Ok::<(), petrary::Error>(())
    /// ```
    ///
    /// # Safety
    /// The kernel stays within its buffers and its own arrays, and all work-items of a group reach
    /// each barrier.
    pub unsafe fn launch(
        &self,
        range: impl Into<Range>,
        kernel: &Kernel,
        arguments: &[&dyn Argument],
    ) -> Result<Event> {
        let range = range.into();
        let arguments = &self.erase_arguments(kernel, range, arguments)?;
        let request = LaunchRequest { kernel: &kernel.loaded, range, arguments };
        // SAFETY: the caller guarantees that the kernel is safe to run.
        unsafe { self.start_launch(request) }
    }

    /// Like [`Queue::launch`], but safe. The kernel must have been built with the option `-check`.
    /// An access that is out of range or misaligned is skipped, and is reported as an
    /// [`Error::Fault`].
    ///
    /// ```
    /// # use petrary::{Device, Source};
    /// # let device = Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let text = "kernel void count(global int *x) { x[get_global_id(0)] += 1; }";
    /// let source = Source::new("count.cl", text).options("-check");
    /// let count = device.build(&source)?.kernel("count")?;
    /// let x = device.zeros::<i32>(4)?;
    /// let fault = queue.launch_checked(5, &count, &[&x])?.wait().unwrap_err();
    /// assert!(fault.to_string().contains("at offset 16 of global `x`, which has 16 bytes"));
    /// # Ok::<(), petrary::Error>(())
    /// ```
    pub fn launch_checked(
        &self,
        range: impl Into<Range>,
        kernel: &Kernel,
        arguments: &[&dyn Argument],
    ) -> Result<Event> {
        if kernel.loaded.checks().level == CheckLevel::Off {
            return Err(Error::invalid(format!(
                "kernel `{}` was not built with the option `-check`",
                kernel.name()
            )));
        }
        // SAFETY: the kernel checks every access. A divergent barrier can hang a GPU, but touches
        // no memory.
        unsafe { self.launch(range, kernel, arguments) }
    }

    /// Starts a command that does nothing. Its event completes when the events given to
    /// [`Queue::after`] have.
    pub fn marker(&self) -> Result<Event> {
        // SAFETY: a marker does no work.
        unsafe { self.start(BufferAccesses::default(), CommandWork::nothing(), None) }
    }

    /// Waits for all of this queue's commands. Returns the first of their errors that has not been
    /// returned before.
    pub fn finish(&self) -> Result<()> {
        self.device.scheduler()?.finish(&self.state)
    }

    /// Returns the loader of the queue's device in this process.
    pub(crate) fn loader(&self) -> &Arc<Loader> {
        // A forked child reopens the device. If that fails, the parent's engine refuses all work.
        if self.is_inherited() {
            self.device.loader().unwrap_or(&self.loader)
        } else {
            &self.loader
        }
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.loader().engine
    }

    /// Returns whether the queue was created before this process was forked.
    pub(crate) fn is_inherited(&self) -> bool {
        self.loader.engine.opened_in.is_ancestor()
    }

    pub(crate) fn launch_context(&self) -> LaunchContext<'_> {
        LaunchContext {
            loader: self.loader(),
            ordering: &self.ordering,
            child_bytes: self.child_bytes,
            indirect: self.indirect.as_deref().unwrap_or_default(),
        }
    }

    /// Starts a launch with this queue's ordering.
    ///
    /// # Safety
    /// As for [`launch::start`].
    pub(crate) unsafe fn start_launch(&self, request: LaunchRequest<'_>) -> Result<Event> {
        let scheduler = self.device.scheduler()?;
        // SAFETY: the caller upholds the same contract.
        let node = unsafe { launch::start(scheduler, self.launch_context(), request) }?;
        Ok(Event::new(&self.device, node))
    }

    /// Starts a command with this queue's ordering.
    ///
    /// # Safety
    /// As for [`crate::scheduler::Scheduler::start`].
    pub(crate) unsafe fn start(
        &self,
        accesses: BufferAccesses,
        work: CommandWork,
        label: Option<Box<Label>>,
    ) -> Result<Event> {
        // SAFETY: the caller upholds the same contract.
        let node =
            unsafe { self.device.scheduler()?.start(&self.ordering, accesses, work, label) }?;
        Ok(Event::new(&self.device, node))
    }

    /// Checks that the kernel belongs to this queue's device, and returns the arguments in the
    /// order of its parameters.
    pub(crate) fn erase_arguments<'a>(
        &self,
        kernel: &Kernel,
        range: Range,
        arguments: &[&'a dyn Argument],
    ) -> Result<ArgumentList<'a>> {
        if kernel.device != self.device {
            let name = kernel.name();
            let owner = kernel.device.id();
            let id = self.device.id();
            return Err(Error::invalid(format!(
                "kernel `{name}` belongs to {owner}, and the queue to {id}"
            )));
        }
        let mut erased = launch::in_order(kernel.loaded.signature(), arguments)?;
        if kernel.loaded.signature().has_dynamic_shared_memory() {
            erased.push(launch::shared_memory(&kernel.loaded, range)?);
        }
        Ok(erased)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.device.id())
    }
}
