//! `petrary warm`: fills the kernel cache.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use petrary::cache::{Mode, Outcome, Settings, Status, Warming, Warmup};
use petrary::{Source, Target};
use serde_json::json;

use crate::BuildFlags;
use crate::output::{self, CommandError};

const STATUSES: [&str; 4] = ["built", "cached", "failed", "skipped"];

#[derive(clap::Args)]
pub struct WarmCommand {
    /// Source files, folders of them, TOML manifests, recordings and bundles
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A device to compile for; may be repeated [default: a manifest's, or the best one]
    #[arg(long, value_name = "ID")]
    device: Vec<String>,
    /// A target to compile for in place of a device, such as ptx:sm_90; may be repeated
    #[arg(long, conflicts_with = "device")]
    target: Vec<Target>,
    #[command(flatten)]
    build: BuildFlags,
    /// How many kernels to compile at once [default: one for each core]
    #[arg(short, long, value_name = "COUNT")]
    jobs: Option<NonZeroUsize>,
    /// Prints JSON with the counts, and with each kernel's outcome
    #[arg(long)]
    json: bool,
}

impl WarmCommand {
    pub fn run(self) -> Result<(), CommandError> {
        let settings = Settings::from_environment()?;
        settings.apply()?;
        if matches!(settings.mode, Mode::Off | Mode::ReadOnly) {
            output::note(
                "warning: PETRARY_CACHE forbids writing the cache, so kernels are only checked",
            );
        }
        let mut warmup =
            Warmup::new().options(self.build.add_to(Source::new("", "")).options_text());
        for id in &self.device {
            warmup = warmup.device(&crate::open(Some(id))?);
        }
        for target in self.target {
            warmup = warmup.target(target);
        }
        if let Some(jobs) = self.jobs {
            warmup = warmup.threads(jobs.into());
        }
        for path in self.paths {
            warmup = warmup.path(path);
        }
        let outcomes = watch(warmup.start());

        let mut said = HashSet::new();
        let messages = outcomes
            .iter()
            .flat_map(|outcome| [Some(outcome.warnings.to_string()), message(outcome)]);
        let remarks = outcomes.iter().filter_map(|outcome| remark_on(outcome.goal.as_deref()?));
        for text in messages.flatten().chain(remarks) {
            let is_new = said.insert(text.clone());
            if is_new {
                output::note(&text);
            }
        }
        output::print(if self.json { as_json(&outcomes) } else { as_table(&outcomes) })?;
        match counts(&outcomes) {
            [_, _, 0, _] => Ok(()),
            [_, _, failed, _] => {
                Err(CommandError::new(format!("{failed} of {} failed", outcomes.len())))
            }
        }
    }
}

/// Waits for the warm-up, with a progress bar if the output is a terminal.
fn watch(warming: Warming) -> Vec<Outcome> {
    let style = ProgressStyle::with_template("warming {wide_bar} {pos}/{len}")
        .expect("the template is valid");
    let bar = ProgressBar::new(0).with_style(style);
    while !warming.wait_for(Duration::from_millis(50)) {
        let (done, all) = warming.progress();
        bar.update(|state| {
            state.set_len(all as u64);
            state.set_pos(done as u64);
        });
    }
    bar.finish_and_clear();
    warming.wait()
}

/// Returns a warning for the targets whose cache entries no real device uses.
fn remark_on(goal: &str) -> Option<String> {
    let remark = || {
        format!(
            "warning: no device has exactly the limits of `{goal}`; to warm the cache for a \
             real device, use --device"
        )
    };
    ["spirv", "wgsl", "opencl-c"].contains(&goal).then(remark)
}

/// Returns the outcome's index in [`STATUSES`].
fn status(outcome: &Outcome) -> usize {
    match outcome.status {
        Status::Built => 0,
        Status::Cached => 1,
        Status::Failed(_) => 2,
        _ => 3,
    }
}

fn counts(outcomes: &[Outcome]) -> [usize; 4] {
    std::array::from_fn(|wanted| {
        outcomes.iter().filter(|outcome| status(outcome) == wanted).count()
    })
}

fn message(outcome: &Outcome) -> Option<String> {
    match &outcome.status {
        Status::Failed(error) => Some(CommandError::from(error.clone()).into_text()),
        Status::Skipped(reason) => Some(format!("note: {reason}")),
        _ => None,
    }
}

fn as_json(outcomes: &[Outcome]) -> String {
    let describe = |outcome: &Outcome| {
        json!({
            "source": outcome.source,
            "options": outcome.options,
            "goal": outcome.goal,
            "kernel": outcome.kernel,
            "status": STATUSES[status(outcome)],
            "driver_compiled": outcome.driver_compiled,
            "message": message(outcome),
            "warnings": *outcome.warnings,
            "seconds": outcome.time.as_secs_f64(),
        })
    };
    let [built, cached, failed, skipped] = counts(outcomes);
    let kernels = Vec::from_iter(outcomes.iter().map(describe));
    let parsed = petrary::cache::statistics().parsed;
    let all = json!({
        "built": built, "cached": cached, "failed": failed, "skipped": skipped,
        "parsed": parsed, "kernels": kernels,
    });
    format!("{all:#}\n")
}

fn as_table(outcomes: &[Outcome]) -> String {
    let mut rows = vec![["source", "for", "built", "cached", "failed"].map(String::from)];
    for group in outcomes
        .chunk_by(|a, b| (&a.source, &a.options, &a.goal) == (&b.source, &b.options, &b.goal))
    {
        let Outcome { source, options, goal, .. } = &group[0];
        let [built, cached, failed, _] = counts(group);
        let [built, cached, failed] = [built, cached, failed].map(|count| count.to_string());
        let name = format!("{source} {options}").trim_end().into();
        rows.push([name, goal.clone().unwrap_or_default(), built, cached, failed]);
    }
    let [built, cached, failed, skipped] = counts(outcomes);
    let mut text = output::table(&rows, 2)
        + &format!("\nkernels: {built} built, {cached} cached, {failed} failed");
    if skipped > 0 {
        text += &format!(", {skipped} skipped");
    }
    match outcomes.iter().filter(|outcome| outcome.driver_compiled).count() {
        0 => text + "\n",
        count => format!("{text}; drivers compiled {count}\n"),
    }
}
