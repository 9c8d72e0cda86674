//! The commands that are submitted to a device.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use smallvec::SmallVec;

use crate::sync::Mutex;
use crate::{DeviceMemory, DriverKernel, Result, Stopwatch};

/// The most streams that a device has.
pub const MAX_STREAMS: usize = 4;

/// The number of a submission within its stream, counting from 1.
pub type StreamFence = u64;

/// One fence for each stream.
pub type StreamFences = [StreamFence; MAX_STREAMS];

/// Some commands for one stream.
#[derive(Clone, Copy, Default)]
pub struct Submission<'a> {
    pub stream: usize,
    /// The fences that must complete before the commands start. All have been submitted. The entry
    /// of the submission's own stream is ignored.
    pub after: StreamFences,
    pub commands: &'a [Command],
    /// Whether the caller wants a [`Timer`].
    pub is_timed: bool,
    /// The handle of another library's CUDA stream. The commands follow that stream's work so far,
    /// and precede its later work.
    pub peer: Option<usize>,
}

/// The result of [`crate::DriverDevice::submit`].
pub struct Submitted {
    pub fence: StreamFence,
    /// The timer, if the submission asked for one and the device has a clock.
    pub timer: Option<Box<dyn Timer>>,
}

/// Measures a submission. A timer must live until its fence completes.
pub trait Timer: Send {
    /// Returns the time that the commands took on the device. Their fence must have completed.
    fn elapsed(&self) -> Result<Duration>;
}

/// The size of a dispatch's groups, in work-items and in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupShape {
    pub size: [u32; 3],
    /// Local memory beyond what the code declares. Not zero if the code has a variable of dynamic
    /// size.
    pub dynamic_local_bytes: u32,
}

/// One step of a submission. No range or count in a command is empty.
pub enum Command {
    Dispatch(Dispatch),
    /// Copies between two ranges that do not overlap.
    Copy {
        from: Arc<dyn DeviceMemory>,
        from_offset: u64,
        to: Arc<dyn DeviceMemory>,
        to_offset: u64,
        bytes: u64,
    },
    /// Fills a range with a word. `offset` and `bytes` are multiples of 4.
    Fill {
        memory: Arc<dyn DeviceMemory>,
        offset: u64,
        bytes: u64,
        word: u32,
    },
    /// Replays dispatches. They differ from those of every earlier use of the recording in nothing
    /// but their arguments.
    Recorded {
        recording: Arc<NativeRecording>,
        dispatches: Arc<[Dispatch]>,
    },
}

/// One run of a kernel over a grid of groups.
#[derive(Clone)]
pub struct Dispatch {
    pub kernel: Arc<dyn DriverKernel>,
    pub groups: [u32; 3],
    pub shape: GroupShape,
    /// The argument block, maybe empty.
    pub arguments: SmallVec<[u8; 128]>,
    /// The memory behind the kernel's bindings, in their order.
    pub bindings: Vec<MemoryBinding>,
    /// Whether the dispatch may overlap the commands before it, back to and including the last one
    /// that is not independent.
    pub is_independent: bool,
    /// Whether the kernel can take any time, however few its work-items.
    pub has_loop: bool,
    /// A flag that the host sets when it has no more use for the results. The driver may then leave
    /// groups out, as long as it starts one group after seeing the flag.
    pub is_abandoned: Option<Arc<AtomicBool>>,
    /// Where the time of the dispatch is wanted, if anywhere.
    pub stopwatch: Option<Arc<Stopwatch>>,
}

/// The memory that is bound to one of a kernel's bindings.
#[derive(Clone)]
pub struct MemoryBinding {
    pub memory: Arc<dyn DeviceMemory>,
    /// The part that a [`crate::Descriptor`] binds. Other bindings are the whole memory.
    pub range: std::ops::Range<u64>,
}

/// Holds the driver's native form of some dispatches, such as a CUDA graph, for their next replay.
#[derive(Default)]
pub struct NativeRecording(Mutex<Option<Box<dyn Any + Send>>>);

impl NativeRecording {
    /// Calls `work` with the native form, which `make` creates on the first call.
    #[cfg(any(feature = "cuda", feature = "vulkan"))]
    pub(crate) fn with<T: Any + Send, R>(
        &self,
        make: impl FnOnce() -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let mut kept = self.0.lock();
        let kept = match &mut *kept {
            Some(kept) => kept,
            none => none.insert(Box::new(make()?)),
        };
        work(kept.downcast_mut().expect("a recording stays with one device"))
    }

    /// Whether the driver has made a native form of the dispatches.
    pub fn is_native(&self) -> bool {
        self.0.lock().is_some()
    }
}

impl Command {
    /// Returns the command's dispatches. A copy or a fill has none.
    pub fn dispatches(&self) -> &[Dispatch] {
        match self {
            Self::Dispatch(dispatch) => std::slice::from_ref(dispatch),
            Self::Recorded { dispatches, .. } => dispatches,
            Self::Copy { .. } | Self::Fill { .. } => &[],
        }
    }
}
