//! A command's name and details in the timeline and the log.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use serde_json::Value;

use super::timeline::{Overlap, Timeline, Times};
use crate::error::{Error, Result};

const TARGET: &str = "petrary::queue";

/// A command that has been started, and is to be drawn in the timeline once it ends.
pub struct Label {
    timeline: &'static Timeline,
    device: String,
    category: &'static str,
    name: String,
    details: Value,
}

/// Where a command ran.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum ExecutionSite {
    #[default]
    OnHost,
    OnStream(usize),
    /// The command ran as several jobs, each with a label of its own.
    InRounds,
}

impl Label {
    /// Logs the start of a command. `describe` returns its name and a JSON object of details, and
    /// is called only if the log or the timeline is on. Returns a label only if the timeline is on.
    #[inline]
    pub fn start(
        device: &str,
        category: &'static str,
        describe: impl FnOnce() -> (String, Value),
    ) -> Option<Box<Self>> {
        let is_wanted =
            Timeline::get().is_some() || tracing::enabled!(target: TARGET, tracing::Level::DEBUG);
        if is_wanted { Self::announce(device, category, describe()) } else { None }
    }

    /// Like [`Self::start`], for a read, write, copy or fill.
    pub fn for_transfer(device: &str, name: &str, bytes: u64) -> Option<Box<Self>> {
        Self::start(device, "copy", || (name.into(), serde_json::json!({"bytes": bytes})))
    }

    #[cold]
    fn announce(
        device: &str,
        category: &'static str,
        (name, mut details): (String, Value),
    ) -> Option<Box<Self>> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        tracing::debug!(target: TARGET, device, name, %details, "{category}");
        let timeline = Timeline::get()?;
        details["command"] = (STARTED.fetch_add(1, Relaxed) + 1).into();
        // This mark is all that remains of a command that crashes or never ends.
        timeline.mark(category, &format!("start {name}"), &details);
        Some(Box::new(Self { timeline, device: device.into(), category, name, details }))
    }

    /// Runs work on this thread, without the scheduler, and draws it under the label.
    pub fn run_on_host(label: Option<Box<Self>>, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(label) = label else { return work() };
        let started = Instant::now();
        let outcome = work();
        label.end(
            ExecutionSite::OnHost,
            Times { started, ended: Instant::now() },
            false,
            outcome.as_ref().err(),
        );
        outcome
    }

    /// Draws the command on its track. Returns its times, delayed if they overlap an earlier
    /// command of the same stream.
    pub fn end(
        mut self,
        site: ExecutionSite,
        times: Times,
        has_device_time: bool,
        error: Option<&Error>,
    ) -> Times {
        let (track, overlap) = match site {
            ExecutionSite::OnHost => ("transfers".into(), Overlap::NeedsOwnLane),
            ExecutionSite::InRounds => ("families".into(), Overlap::NeedsOwnLane),
            // Times from the host's clock include the wait in the stream, so they may overlap.
            ExecutionSite::OnStream(stream) if !has_device_time => {
                (format!("stream {stream}, untimed"), Overlap::NeedsOwnLane)
            }
            ExecutionSite::OnStream(stream) => (format!("stream {stream}"), Overlap::Impossible),
        };
        self.details["clock"] = if has_device_time { "device" } else { "host" }.into();
        if let Some(error) = error {
            self.details["error"] = error.to_string().into();
        }
        let (lane, times) =
            self.timeline.assign_lane(format!("{} {track}", self.device), times, overlap);
        self.timeline.slice(lane, self.category, &self.name, times, &self.details);
        times
    }
}
