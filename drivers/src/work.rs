//! What is submitted to a device.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use smallvec::SmallVec;

use crate::sync::Mutex;
use crate::{Kernel, Memory, Result};

pub const MAX_STREAMS: usize = 4;

/// Counts a stream's submissions.
pub type Fence = u64;

/// One for each stream.
pub type Fences = [Fence; MAX_STREAMS];

#[derive(Clone, Copy, Default)]
pub struct Submission<'a> {
    pub stream: usize,
    /// It starts once these have completed. All have been submitted; its own stream's is ignored.
    pub after: Fences,
    pub commands: &'a [Command],
    pub is_timed: bool,
    /// The handle of another library's CUDA stream. The commands follow its work so far, and
    /// precede the rest.
    pub peer: Option<usize>,
}

pub struct Submitted {
    pub fence: Fence,
    /// If it was asked for, and the device has a clock.
    pub timer: Option<Box<dyn Timer>>,
}

/// It must live until its fence completes.
pub trait Timer: Send {
    /// What the commands took on the device, once their fence has completed.
    fn elapsed(&self) -> Result<Duration>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupShape {
    pub size: [u32; 3],
    /// Local memory beyond what the code declares. Not zero if the code has a variable of dynamic
    /// size.
    pub dynamic_local_bytes: u32,
}

/// No range or count in a command is empty.
pub enum Command {
    Dispatch(Dispatch),
    /// The two ranges do not overlap.
    Copy {
        from: Arc<dyn Memory>,
        from_offset: u64,
        to: Arc<dyn Memory>,
        to_offset: u64,
        bytes: u64,
    },
    /// `offset` and `bytes` are multiples of 4.
    Fill {
        memory: Arc<dyn Memory>,
        offset: u64,
        bytes: u64,
        word: u32,
    },
    /// The dispatches differ from those of every earlier use of the recording in nothing but their
    /// arguments.
    Recorded {
        recording: Arc<Recording>,
        dispatches: Arc<[Dispatch]>,
    },
}

#[derive(Clone)]
pub struct Dispatch {
    pub kernel: Arc<dyn Kernel>,
    pub groups: [u32; 3],
    pub shape: GroupShape,
    /// The argument block, maybe empty.
    pub arguments: SmallVec<[u8; 128]>,
    /// The memory behind the kernel's bindings, in their order.
    pub bindings: Vec<Binding>,
    /// Whether it may overlap the commands before it, back to and with the last one for which this
    /// is not so.
    pub is_independent: bool,
    /// Whether the kernel can take any time, however few its work-items.
    pub has_loop: bool,
    /// Once it is set, the driver may leave groups out, as long as it starts one after that.
    pub is_abandoned: Option<Arc<AtomicBool>>,
}

#[derive(Clone)]
pub struct Binding {
    pub memory: Arc<dyn Memory>,
    /// For a [`crate::Descriptor`]; other bindings are the whole memory.
    pub range: std::ops::Range<u64>,
}

/// Where a driver keeps what it has made of some dispatches, for the next time.
#[derive(Default)]
pub struct Recording(Mutex<Option<Box<dyn Any + Send>>>);

impl Recording {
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

    /// Whether the driver has kept anything.
    pub fn is_native(&self) -> bool {
        self.0.lock().is_some()
    }
}

impl Command {
    /// None, for a copy or a fill.
    pub fn dispatches(&self) -> &[Dispatch] {
        match self {
            Self::Dispatch(dispatch) => std::slice::from_ref(dispatch),
            Self::Recorded { dispatches, .. } => dispatches,
            Self::Copy { .. } | Self::Fill { .. } => &[],
        }
    }
}
