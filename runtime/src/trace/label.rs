//! What a command is called in the timeline and the log.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use serde_json::Value;

use super::timeline::{Overlap, Timeline};
use crate::error::{Error, Result};
use crate::scheduler::Times;

const TARGET: &str = "petrary::queue";

pub struct Label {
    timeline: &'static Timeline,
    device: String,
    category: &'static str,
    name: String,
    details: Value,
}

/// Where a command ran.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ran {
    #[default]
    OnHost,
    OnStream(usize),
    /// As several jobs, each with a label of its own.
    InRounds,
}

impl Label {
    /// Tells that a command is being started. `describe` gives its name and an object of details,
    /// and is called only if something listens. There is a label only for a timeline.
    #[inline]
    pub fn start(
        device: &str,
        category: &'static str,
        describe: impl FnOnce() -> (String, Value),
    ) -> Option<Box<Self>> {
        let is_wanted =
            Timeline::get().is_some() || tracing::enabled!(target: TARGET, tracing::Level::DEBUG);
        is_wanted.then(|| Self::announce(device, category, describe())).flatten()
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
        // A command that crashes or never ends leaves only this.
        timeline.mark(category, &format!("start {name}"), &details);
        Some(Box::new(Self { timeline, device: device.into(), category, name, details }))
    }

    /// For a command that is no task, since this thread does it at once.
    pub fn around(label: Option<Box<Self>>, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(label) = label else { return work() };
        let started = Instant::now();
        let outcome = work();
        label.end(
            Ran::OnHost,
            Times { started, ended: Instant::now() },
            false,
            outcome.as_ref().err(),
        );
        outcome
    }

    /// Puts the command on its track. Returns its times, as they must have been behind others of
    /// its stream.
    pub fn end(
        mut self,
        ran: Ran,
        times: Times,
        has_device_time: bool,
        error: Option<&Error>,
    ) -> Times {
        let (track, overlap) = match ran {
            Ran::OnHost => ("transfers".into(), Overlap::NeedsOwnLane),
            Ran::InRounds => ("families".into(), Overlap::NeedsOwnLane),
            // By the host's clock, the time in the stream's queue would be counted twice.
            Ran::OnStream(stream) if !has_device_time => {
                (format!("stream {stream}, untimed"), Overlap::NeedsOwnLane)
            }
            Ran::OnStream(stream) => (format!("stream {stream}"), Overlap::Impossible),
        };
        self.details["clock"] = if has_device_time { "device" } else { "host" }.into();
        if let Some(error) = error {
            self.details["error"] = error.to_string().into();
        }
        let (lane, times) = self.timeline.place(format!("{} {track}", self.device), times, overlap);
        self.timeline.slice(lane, self.category, &self.name, times, &self.details);
        times
    }
}
