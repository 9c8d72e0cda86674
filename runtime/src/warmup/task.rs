//! The tasks of a warm-up: read an input, build a source, warm a kernel. Each task returns the
//! tasks that follow from it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::inputs::{WarmupInput, WarmupSettings};
use super::program::WarmupProgram;
use super::{Outcome, Status};
use crate::cache_store::{KernelCache, RecordedLaunches, log_entries_used, take_thread_statistics};
use crate::device::Target;
use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::program::Source;

/// What to compile for.
#[derive(Clone)]
pub enum WarmupGoal {
    Device(Device),
    Target(Target),
}

/// Which kernels of a source to warm.
#[derive(Clone)]
pub enum KernelSelection {
    /// All kernels of a source that the user named. It is an error if there are none.
    All,
    /// All kernels of a source that was found in a folder or a bundle. The source is skipped if it
    /// has none, or is for another kind of device.
    Any,
    Named(Arc<BTreeMap<String, RecordedLaunches>>),
}

pub enum WarmupTask {
    Read(WarmupInput, Arc<WarmupSettings>),
    Build(Source, WarmupGoal, KernelSelection),
    /// Warms the kernel that the outcome names.
    Warm(Arc<WarmupProgram>, RecordedLaunches, Outcome),
    Done(Outcome),
}

impl WarmupTask {
    pub fn failed(source: impl ToString, error: Error) -> Self {
        Self::Done(Outcome { status: Status::Failed(error), ..Outcome::about(source.to_string()) })
    }

    pub fn run(self) -> Vec<Self> {
        let outcome = match &self {
            Self::Read(input, _) => Outcome::about(input.name()),
            Self::Build(source, goal, _) => Outcome {
                options: source.options_text().into(),
                goal: Some(match goal {
                    WarmupGoal::Device(device) => device.id().into(),
                    WarmupGoal::Target(target) => target.to_string(),
                }),
                ..Outcome::about(source.name.clone())
            },
            Self::Warm(_, _, outcome) | Self::Done(outcome) => outcome.clone(),
        };
        let work = || match self {
            Self::Read(input, settings) => settings.read(input),
            Self::Build(source, goal, kernels) => build(&source, &goal, &kernels, &outcome),
            Self::Warm(program, recorded, outcome) => {
                Ok(vec![Self::Done(warm(&program, &recorded, outcome)?)])
            }
            Self::Done(_) => Ok(vec![self]),
        };
        // After a panic, the other kernels carry on, and the waiting thread is not left to hang.
        let panicked =
            |_| Err(Error::invalid(format!("warming {} panicked, which is a bug", outcome.source)));
        let next = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked);
        next.unwrap_or_else(|error| {
            vec![Self::Done(Outcome { status: Status::Failed(error), ..outcome })]
        })
    }
}

impl Outcome {
    fn about(source: String) -> Self {
        Self {
            source,
            options: String::new(),
            goal: None,
            kernel: None,
            status: Status::Cached,
            driver_compiled: false,
            warnings: Arc::default(),
            time: Duration::ZERO,
            entries: Vec::new(),
        }
    }
}

fn build(
    source: &Source,
    goal: &WarmupGoal,
    kernels: &KernelSelection,
    outcome: &Outcome,
) -> Result<Vec<WarmupTask>> {
    let skipped = |reason| {
        Ok(vec![WarmupTask::Done(Outcome { status: Status::Skipped(reason), ..outcome.clone() })])
    };
    let (device, target) = match goal {
        WarmupGoal::Device(device) => (Some(device), device.target()),
        WarmupGoal::Target(target) if target.is_ir => {
            return Err(Error::invalid("no device runs `ir`, so there is nothing to warm for it"));
        }
        WarmupGoal::Target(target) => (None, &target.description),
    };
    if !matches!(kernels, KernelSelection::All)
        && let Some(reason) = source.wrong_target_error(target)
    {
        return skipped(reason);
    }
    let mut entries = Vec::new();
    let program =
        Arc::new(log_entries_used(&mut entries, || WarmupProgram::new(source, device, target))?);
    let kernels = match (kernels, program.kernel_names()) {
        (KernelSelection::Named(kernels), _) => {
            kernels.iter().map(|(name, recorded)| (name.clone(), recorded.clone())).collect()
        }
        (KernelSelection::Any, Err(error)) => return skipped(error.to_string()),
        (_, names) => {
            Vec::from_iter(names?.into_iter().map(|name| (name, RecordedLaunches::default())))
        }
    };
    let outcome = Outcome { warnings: program.warnings().into(), entries, ..outcome.clone() };
    let task = |(name, recorded)| {
        WarmupTask::Warm(
            program.clone(),
            recorded,
            Outcome { kernel: Some(name), ..outcome.clone() },
        )
    };
    Ok(kernels.into_iter().map(task).collect())
}

fn warm(
    program: &WarmupProgram,
    recorded: &RecordedLaunches,
    mut outcome: Outcome,
) -> Result<Outcome> {
    let start = Instant::now();
    let name = outcome.kernel.as_deref().unwrap_or_default();
    take_thread_statistics();
    log_entries_used(&mut outcome.entries, || program.warm(name, recorded))?;
    let counts = take_thread_statistics();
    if let Some(folder) = KernelCache::get()?.writable()
        && counts.not_stored > 0
    {
        let message = format!(
            "kernel `{name}` was compiled, and cannot be kept in {}",
            folder.path().display()
        );
        return Err(Error::File { message });
    }
    let driver_compiled = counts.driver_compiled > 0;
    let status = match program.is_foreign() {
        false if counts.compiled > 0 => Status::Built,
        true if driver_compiled => Status::Built,
        true if !program.loads_at_once() && recorded.launches.is_empty() => Status::Skipped(
            format!("{} is compiled already, and no driver has anything to do yet", outcome.source),
        ),
        _ => Status::Cached,
    };
    Ok(Outcome { status, driver_compiled, time: start.elapsed(), ..outcome })
}
