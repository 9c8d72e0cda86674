//! Warm-up: fills the kernel cache ahead of time.

mod inputs;
mod manifest;
mod pool;
mod program;
mod task;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use inputs::{WarmupInput, WarmupSettings};
pub use pool::Warming;
use task::{WarmupGoal, WarmupTask};

use crate::cache_store::EntryId;
use crate::device::Target;
use crate::device_handle::Device;
use crate::error::Error;
use crate::program::Source;

/// A builder that says what to compile into the cache ahead of time, as `petrary warm` does.
///
/// ```no_run
/// use petrary::cache::{Status, Warmup};
///
/// let device = petrary::Device::best()?;
/// let warming = Warmup::new().device(&device).path("kernels").path("last-run.jsonl").start();
/// // The program carries on. If it needs a kernel that is being compiled, it waits for only that.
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
    inputs: Vec<WarmupInput>,
    goals: Vec<WarmupGoal>,
    options: String,
    threads: Option<usize>,
}

/// The result of warming one kernel for one device or target, or of an input that failed before its
/// kernels were known.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The name of the source or file.
    pub source: String,
    /// The source's build options.
    pub options: String,
    /// The id of the device or the name of the target, or `None` if the file could not be read.
    pub goal: Option<String>,
    /// The kernel's name, or `None` if the outcome is about the whole source.
    pub kernel: Option<String>,
    /// Whether the kernel was built, found, skipped or failed.
    pub status: Status,
    /// Whether the vendor's driver had to compile too.
    pub driver_compiled: bool,
    /// The source's warnings, as a compiler prints them.
    pub warnings: Arc<str>,
    /// The time taken, without the parsing that a source's kernels share.
    pub time: Duration,
    /// The entries of the cache folder that the kernel needs.
    entries: Vec<EntryId>,
}

/// The result of warming a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Status {
    /// The kernel had to be compiled.
    Built,
    /// The kernel was in the cache.
    Cached,
    /// There is nothing to do for this device or target, as when a recording with PTX is warmed for
    /// `cpu`. The text gives the reason.
    Skipped(String),
    /// The kernel could not be read, compiled, loaded or stored, or was evicted before the warm-up
    /// ended.
    Failed(Error),
}

impl Warmup {
    /// Creates a warm-up with no inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source file, a folder of them, a manifest, a recording or a bundle.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.push(WarmupInput::Path(path.into()));
        self
    }

    /// Adds every kernel of a source.
    pub fn source(mut self, source: Source) -> Self {
        self.inputs.push(WarmupInput::Source(source));
        self
    }

    /// Adds build options for all inputs except recordings and bundles, which have their own.
    pub fn options(mut self, options: &str) -> Self {
        self.options = format!("{} {options}", self.options).trim_start().into();
        self
    }

    /// Adds a device to warm for. With no device and no target, a manifest's own are used, or else
    /// [`Device::best`].
    pub fn device(mut self, device: &Device) -> Self {
        self.goals.push(WarmupGoal::Device(device.clone()));
        self
    }

    /// Adds a target to warm for, whose device need not be present. Only the `ptx` targets match
    /// real devices.
    pub fn target(mut self, target: Target) -> Self {
        self.goals.push(WarmupGoal::Target(target));
        self
    }

    /// Sets the number of threads that compile. The default is one for each core.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: Some(count), ..self }
    }

    /// Starts the work on other threads, and returns at once.
    pub fn start(self) -> Warming {
        let threads = self
            .threads
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, Into::into));
        let options = Arc::new(WarmupSettings::new(self.goals, self.options));
        let tasks = self.inputs.into_iter().map(|input| WarmupTask::Read(input, options.clone()));
        Warming::start(tasks, threads.max(1))
    }
}
