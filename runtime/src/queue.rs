//! Where work is handed to a device.

use std::fmt;
use std::sync::Arc;

use petrary_jit::checks::CheckLevel;

use crate::block::Block;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::launch::{self, Argument, Passed};
use crate::program::Kernel;
use crate::range::Range;
use crate::scheduler::{Accesses, Engine, Event, Ordering, QueueState, Work};
use crate::sequence::Sequence;
use crate::trace::Label;

const DEFAULT_CHILD_BYTES: u64 = 16 << 20;

/// Starts work on a device.
///
/// Commands are ordered by the bytes that they read and write, whichever queue, thread or device
/// they come through: the outcome is that of running them one by one, in the order in which they
/// were started. Those that share nothing overlap.
///
/// A failure reaches every command that depends on it, and every buffer that those write. Reading
/// such a buffer returns the error once; after that the buffer can be read and used as the device
/// left it.
///
/// [`after`](Self::after), [`timed`](Self::timed) and their like return another handle to the same
/// queue.
#[derive(Clone)]
pub struct Queue {
    device: Device,
    engine: Arc<Engine>,
    state: Arc<QueueState>,
    pub(crate) ordering: Ordering,
    pub(crate) child_bytes: u64,
    /// Keeps the stream in `ordering` alive.
    #[allow(dead_code)]
    pub(crate) peer_owner: Option<Arc<dyn Send + Sync>>,
}

impl Queue {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        let engine = device.engine()?.clone();
        let state = Arc::<QueueState>::default();
        let ordering = Ordering { queue: Some(state.clone()), ..Ordering::default() };
        Ok(Self {
            device: device.clone(),
            engine,
            state,
            ordering,
            child_bytes: DEFAULT_CHILD_BYTES,
            peer_owner: None,
        })
    }

    /// The device that it works on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A handle whose commands also wait for these events, of any device, and fail if they do.
    ///
    /// ```
    /// # use petrary::{block, Device, Signal};
    /// # let device = Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let (go, mut x) = (Signal::new(), device.zeros::<u32>(4)?);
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

    /// A handle whose commands wait for nothing but the events given to [`Queue::after`]. Those
    /// that share bytes and have no event between them race. Only a move between devices, and a
    /// write that outdates a copy, wait for more.
    #[must_use]
    pub fn ordered_by_events(&self) -> Self {
        let mut queue = self.clone();
        queue.ordering.by_events_alone = true;
        queue
    }

    /// As [`Queue::ordered_by_events`], but a command that waits for a [`Signal`](crate::Signal)
    /// holds back no move or write on another device, as OpenCL demands. Nor does it hold back
    /// ordinary queues.
    #[doc(hidden)]
    #[must_use]
    pub fn ordered_by_events_across_devices(&self) -> Self {
        let mut queue = self.ordered_by_events();
        queue.ordering.defers_behind_signals = true;
        queue
    }

    /// A handle whose events have [times](Event::times). Its commands are never batched.
    #[must_use]
    pub fn timed(&self) -> Self {
        let mut queue = self.clone();
        queue.ordering.is_timed = true;
        queue
    }

    /// A handle whose launches each have this many bytes, in place of 16 MiB, for children that
    /// have been enqueued and have not started. A child takes 8 bytes, and at most 8 more for each
    /// thing that it is told. The limit is 1 GiB.
    #[must_use]
    pub fn with_room_for_children(&self, bytes: usize) -> Self {
        Self { child_bytes: bytes.min(1 << 30) as u64, ..self.clone() }
    }

    /// Starts a block for each work-item of the range, and returns without waiting for it. The
    /// first launch of a block on a device compiles it, or finds it in the cache; other captured
    /// values never do.
    pub fn enqueue(&self, range: impl Into<Range>, block: Block<'_>) -> Result<Event> {
        let range = range.into();
        let kernel = block.kernel(&self.device, range)?;
        // SAFETY: a block tests every index, and all of its group reach each barrier.
        unsafe { launch::start(self, &kernel, range, block.arguments()) }
    }

    /// Starts a kernel of a [`Program`](crate::Program), and returns without waiting for it.
    /// Arguments go by position, and then by [name](crate::Named).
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
        // SAFETY: the caller answers for the kernel.
        unsafe { launch::start(self, &kernel.built, range.into(), &self.pass(kernel, arguments)?) }
    }

    /// As [`Queue::launch`], for a kernel that was built with the option `-check`; any other is
    /// refused. An access that is out of range or misaligned is skipped, and comes back as an
    /// [`Error::Fault`].
    ///
    /// ```
    /// # use petrary::{Device, Source};
    /// # let device = Device::open("cpu")?;
    /// # let queue = device.queue()?;
    /// let text = "kernel void count(global int *x) { x[get_global_id(0)] += 1; }";
    /// let count = device.build(&Source::new("count.cl", text).options("-check"))?.kernel("count")?;
    /// let fault = queue.launch_checked(5, &count, &[&device.zeros::<i32>(4)?])?.wait().unwrap_err();
    /// assert!(fault.to_string().contains("at offset 16 of global `x`, which has 16 bytes"));
    /// # Ok::<(), petrary::Error>(())
    /// ```
    pub fn launch_checked(
        &self,
        range: impl Into<Range>,
        kernel: &Kernel,
        arguments: &[&dyn Argument],
    ) -> Result<Event> {
        if kernel.built.checks().level == CheckLevel::Off {
            return Err(Error::invalid(format!(
                "kernel `{}` was not built with the option `-check`",
                kernel.name()
            )));
        }
        // SAFETY: it tests every access. A barrier that only some reach can hang a GPU, but reaches
        // no memory.
        unsafe { self.launch(range, kernel, arguments) }
    }

    /// An empty sequence of launches, to be replayed on this queue.
    pub fn sequence(&self) -> Sequence {
        Sequence::new(self)
    }

    /// A command that does nothing. Its event is done when those given to [`Queue::after`] are.
    pub fn marker(&self) -> Result<Event> {
        // SAFETY: it has no commands.
        unsafe { self.start(Accesses::default(), Work::nothing(), None) }
    }

    /// Waits for all of this queue's commands. Returns the first failure among them that nothing
    /// has returned yet.
    pub fn finish(&self) -> Result<()> {
        self.device.scheduler()?.finish(&self.state)
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        // A forked child opens the device anew. If it cannot, the parent's engine refuses all work.
        if self.is_inherited() {
            self.device.engine().unwrap_or(&self.engine)
        } else {
            &self.engine
        }
    }

    /// Whether it was made before this process was forked.
    pub(crate) fn is_inherited(&self) -> bool {
        self.engine.opened_in.is_ancestor()
    }

    /// # Safety
    /// As for [`crate::scheduler::Scheduler::start`].
    pub(crate) unsafe fn start(
        &self,
        accesses: Accesses,
        work: Work,
        label: Option<Box<Label>>,
    ) -> Result<Event> {
        // SAFETY: the caller's.
        let node =
            unsafe { self.device.scheduler()?.start(&self.ordering, accesses, work, label) }?;
        Ok(Event::new(&self.device, node))
    }

    /// The arguments in the order of the parameters.
    pub(crate) fn pass<'a>(
        &self,
        kernel: &Kernel,
        arguments: &[&'a dyn Argument],
    ) -> Result<Passed<'a>> {
        if kernel.device != self.device {
            let name = kernel.name();
            let owner = kernel.device.id();
            let id = self.device.id();
            return Err(Error::invalid(format!(
                "kernel `{name}` belongs to {owner}, and the queue to {id}"
            )));
        }
        launch::in_order(kernel.built.signature(), arguments)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.device.id())
    }
}
