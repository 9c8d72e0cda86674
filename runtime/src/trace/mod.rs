//! Reports what the runtime does, in the timeline that `PETRARY_TRACE` names and through `tracing`.
//!
//! The timeline is not a `tracing` subscriber, so a program's own subscriber gets the same events
//! with and without it.

mod file;
mod label;
mod timeline;

pub(crate) use label::{ExecutionSite, Label};
use serde_json::Value;
use timeline::Timeline;
pub use timeline::Times;

/// A span of work on this thread, which ends when the value is dropped.
pub(crate) struct TraceSpan {
    timeline: Option<&'static Timeline>,
    _entered: tracing::span::EnteredSpan,
}

/// Begins the span of a build step, such as `compile`, for the named source or kernel.
macro_rules! step {
    ($step:literal, $name:expr) => {{
        let name: &str = $name;
        let span = tracing::info_span!(target: "petrary::cache", $step, name);
        $crate::trace::TraceSpan::begin("compile", format_args!("{} {name}", $step), span)
    }};
}
pub(crate) use step;

impl TraceSpan {
    pub fn begin(category: &str, name: std::fmt::Arguments<'_>, span: tracing::Span) -> Self {
        let timeline = Timeline::get();
        if let Some(timeline) = timeline {
            timeline.begin(category, &name.to_string());
        }
        Self { timeline, _entered: span.entered() }
    }
}

impl Drop for TraceSpan {
    fn drop(&mut self) {
        if let Some(timeline) = self.timeline {
            timeline.end();
        }
    }
}

/// Returns whether a timeline is being written.
pub(crate) fn is_on() -> bool {
    Timeline::get().is_some()
}

/// Marks an instant on this thread's track. `describe` returns its name and its details.
pub(crate) fn mark(category: &str, describe: impl FnOnce() -> (String, Value)) {
    if let Some(timeline) = Timeline::get() {
        let (name, details) = describe();
        timeline.mark(category, &name, &details);
    }
}
