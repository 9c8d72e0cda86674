//! Says what happens: in the timeline that `PETRARY_TRACE` names, and through `tracing`.
//!
//! The timeline is no subscriber, so a program's own hears the same with it and without it.

mod file;
mod label;
mod timeline;

pub(crate) use label::{Label, Ran};
use serde_json::Value;
use timeline::Timeline;

/// Work of this thread, which lasts until it is dropped.
pub(crate) struct Span {
    timeline: Option<&'static Timeline>,
    _entered: tracing::span::EnteredSpan,
}

/// Begins a step of building what has this name, such as `compile`.
macro_rules! step {
    ($step:literal, $name:expr) => {{
        let name: &str = $name;
        let span = tracing::info_span!(target: "petrary::cache", $step, name);
        $crate::trace::Span::begin("compile", format_args!("{} {name}", $step), span)
    }};
}
pub(crate) use step;

impl Span {
    pub fn begin(category: &str, name: std::fmt::Arguments<'_>, span: tracing::Span) -> Self {
        let timeline =
            Timeline::get().inspect(|timeline| timeline.begin(category, &name.to_string()));
        Self { timeline, _entered: span.entered() }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        self.timeline.inspect(|timeline| timeline.end());
    }
}

/// Whether there is a timeline.
pub(crate) fn is_on() -> bool {
    Timeline::get().is_some()
}

/// Marks a moment of this thread, by its name and its details.
pub(crate) fn mark(category: &str, describe: impl FnOnce() -> (String, Value)) {
    if let Some(timeline) = Timeline::get() {
        let (name, details) = describe();
        timeline.mark(category, &name, &details);
    }
}
