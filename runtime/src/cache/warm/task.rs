//! The steps of a warm-up: read an input, build a source, warm a kernel. Each gives the steps that
//! follow from it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::inputs::{Input, Wishes};
use super::{Outcome, Status, kept};
use crate::cache::{Cache, statistics};
use crate::device::{Device, Target};
use crate::error::{Error, Result};
use crate::launch::Forms;
use crate::program::{Prepared, Source};

#[derive(Clone)]
pub enum Goal {
    Device(Device),
    Target(Target),
}

#[derive(Clone)]
pub enum Kernels {
    All,
    /// Of a source that nobody named, and which need not be for this goal or have any.
    Any,
    Named(Arc<BTreeMap<String, Forms>>),
}

pub enum Task {
    Read(Input, Arc<Wishes>),
    Build(Source, Goal, Kernels),
    /// The outcome says which kernel.
    Warm(Arc<Prepared>, Forms, Outcome),
    Done(Outcome),
}

impl Task {
    pub fn failed(source: impl ToString, error: Error) -> Self {
        Self::Done(Outcome { status: Status::Failed(error), ..Outcome::about(source.to_string()) })
    }

    pub fn run(self) -> Vec<Self> {
        let outcome = match &self {
            Self::Read(input, _) => Outcome::about(input.name()),
            Self::Build(source, goal, _) => Outcome {
                options: source.options_text().into(),
                goal: Some(match goal {
                    Goal::Device(device) => device.id().into(),
                    Goal::Target(target) => target.to_string(),
                }),
                ..Outcome::about(source.name.clone())
            },
            Self::Warm(_, _, outcome) | Self::Done(outcome) => outcome.clone(),
        };
        let work = || match self {
            Self::Read(input, wishes) => wishes.read(input),
            Self::Build(source, goal, kernels) => build(&source, &goal, &kernels, &outcome),
            Self::Warm(prepared, forms, outcome) => {
                Ok(vec![Self::Done(warm(&prepared, &forms, outcome)?)])
            }
            Self::Done(_) => Ok(vec![self]),
        };
        // The other kernels go on, and whoever waits is not left waiting.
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

fn build(source: &Source, goal: &Goal, kernels: &Kernels, outcome: &Outcome) -> Result<Vec<Task>> {
    let skipped = |reason| {
        Ok(vec![Task::Done(Outcome { status: Status::Skipped(reason), ..outcome.clone() })])
    };
    let (device, target) = match goal {
        Goal::Device(device) => (Some(device), device.target()),
        Goal::Target(target) if target.is_ir => {
            return Err(Error::invalid("no device runs `ir`, so there is nothing to warm for it"));
        }
        Goal::Target(target) => (None, &target.description),
    };
    if !matches!(kernels, Kernels::All)
        && let Some(reason) =
            petrary_jit::front::foreign::wrong_target_error(&source.name, &source.text, target)
    {
        return skipped(reason);
    }
    let mut entries = Vec::new();
    let prepared = Arc::new(kept::watch(&mut entries, || Prepared::new(source, device, target))?);
    let kernels = match (kernels, prepared.kernel_names()) {
        (Kernels::Named(kernels), _) => {
            kernels.iter().map(|(name, forms)| (name.clone(), forms.clone())).collect()
        }
        (Kernels::Any, Err(error)) => return skipped(error.to_string()),
        (_, names) => Vec::from_iter(names?.into_iter().map(|name| (name, Forms::default()))),
    };
    let outcome = Outcome { warnings: prepared.warnings().into(), entries, ..outcome.clone() };
    let task = |(name, forms)| {
        Task::Warm(prepared.clone(), forms, Outcome { kernel: Some(name), ..outcome.clone() })
    };
    Ok(kernels.into_iter().map(task).collect())
}

fn warm(prepared: &Prepared, forms: &Forms, mut outcome: Outcome) -> Result<Outcome> {
    let start = Instant::now();
    let name = outcome.kernel.as_deref().unwrap_or_default();
    statistics::take_own();
    kept::watch(&mut outcome.entries, || prepared.warm(name, forms))?;
    let counts = statistics::take_own();
    if let Some(folder) = Cache::get()?.writable().filter(|_| counts.not_stored > 0) {
        let message = format!(
            "kernel `{name}` was compiled, and cannot be kept in {}",
            folder.path().display()
        );
        return Err(Error::File { message });
    }
    let driver_compiled = counts.driver_compiled > 0;
    let status = match prepared.is_foreign() {
        false if counts.compiled > 0 => Status::Built,
        true if driver_compiled => Status::Built,
        true if !prepared.loads_at_once() && forms.launches.is_empty() => Status::Skipped(format!(
            "{} is compiled already, and no driver has anything to do yet",
            outcome.source
        )),
        _ => Status::Cached,
    };
    Ok(Outcome { status, driver_compiled, time: start.elapsed(), ..outcome })
}
