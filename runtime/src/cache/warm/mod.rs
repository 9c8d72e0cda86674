//! Fills the cache ahead of need.

mod inputs;
pub(super) mod kept;
mod pool;
mod task;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use inputs::Input;
pub use pool::Warming;
use task::Goal;

use super::Id;
use crate::device::{Device, Target};
use crate::error::Error;
use crate::program::Source;

/// What to put into the cache, as `petrary warm` does.
///
/// ```no_run
/// use petrary::cache::{Status, Warmup};
///
/// let device = petrary::Device::best()?;
/// let warming = Warmup::new().device(&device).path("kernels").path("last-run.jsonl").start();
/// // The program goes on. If it needs a kernel that is being compiled, it waits for that one alone.
/// for outcome in warming.wait() {
///     if let Status::Failed(error) = outcome.status {
///         eprintln!("{error}");
///     }
/// }
/// # Ok::<(), petrary::Error>(())
/// ```
#[derive(Default)]
#[must_use = "nothing is warmed until it is started"]
pub struct Warmup {
    inputs: Vec<Input>,
    goals: Vec<Goal>,
    options: String,
    threads: Option<usize>,
}

/// What came of one kernel on one device or target, or of an input that did not get as far as its
/// kernels.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The name of the source or file.
    pub source: String,
    /// Its build options.
    pub options: String,
    /// The id of the device or the name of the target; `None` for a file that could not be read.
    pub goal: Option<String>,
    /// `None` if this is about the whole source.
    pub kernel: Option<String>,
    /// What came of it.
    pub status: Status,
    /// Whether the vendor's driver had its own step to do.
    pub driver_compiled: bool,
    /// The source's, as a compiler prints them.
    pub warnings: Arc<str>,
    /// How long it took, without the parsing that a source's kernels share.
    pub time: Duration,
    /// The entries of the cache folder that it needs.
    entries: Vec<Id>,
}

/// What came of warming a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Status {
    /// It had to be compiled.
    Built,
    /// It was in the cache.
    Cached,
    /// There is nothing to do for this goal, as for PTX in a recording that is warmed for `cpu`.
    /// The text says why.
    Skipped(String),
    /// It cannot be read, compiled, loaded or stored, or it was evicted before the warm-up had
    /// ended.
    Failed(Error),
}

impl Warmup {
    /// One with nothing to warm so far.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source file, a folder of them, a manifest, a recording or a bundle.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.push(Input::Path(path.into()));
        self
    }

    /// Adds every kernel of a source.
    pub fn source(mut self, source: Source) -> Self {
        self.inputs.push(Input::Source(source));
        self
    }

    /// Adds build options for all but recordings and bundles, which have their own.
    pub fn options(mut self, options: &str) -> Self {
        self.options = format!("{} {options}", self.options).trim_start().into();
        self
    }

    /// Adds a device to warm for. With no device and no target, it is those of a manifest, or else
    /// [`Device::best`].
    pub fn device(mut self, device: &Device) -> Self {
        self.goals.push(Goal::Device(device.clone()));
        self
    }

    /// Adds a target to warm for, whose device need not be there. Only the `ptx` targets are those
    /// of real devices.
    pub fn target(mut self, target: Target) -> Self {
        self.goals.push(Goal::Target(target));
        self
    }

    /// Sets how many threads compile; by default one for each core.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: Some(count), ..self }
    }

    /// Starts the work on other threads, and returns at once.
    pub fn start(self) -> Warming {
        let threads = self
            .threads
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, Into::into));
        let wishes = Arc::new(inputs::Wishes::new(self.goals, self.options));
        Warming::start(
            self.inputs.into_iter().map(|input| task::Task::Read(input, wishes.clone())),
            threads.max(1),
        )
    }
}
