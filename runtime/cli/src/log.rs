//! Shows what the library reports through `tracing`: the log, and the IR after each pass.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::layer::{Context, SubscriberExt};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogLevel {
    /// Devices, cache misses and compilations
    Info,
    /// Also cache hits, the compiler's stages, and commands
    Debug,
}

/// Gathers the IR after each pass, as text.
#[derive(Clone, Default)]
pub struct PassLog(Arc<Mutex<String>>);

/// Installs the subscriber, if a log or the passes are wanted.
pub fn start(detail: Option<LogLevel>, passes: Option<PassLog>) {
    if detail.is_none() && passes.is_none() {
        return;
    }
    let log = detail.map(|detail| {
        let level =
            if matches!(detail, LogLevel::Info) { LevelFilter::INFO } else { LevelFilter::DEBUG };
        let lines =
            tracing_subscriber::fmt::layer().with_timer(uptime()).with_span_events(FmtSpan::CLOSE);
        // The layer would report a closed error stream on that same stream, and panic.
        let lines = lines.log_internal_errors(false).with_writer(std::io::stderr);
        lines.with_filter(Targets::new().with_target("petrary", level))
    });
    let passes = passes.map(|passes| {
        passes.with_filter(Targets::new().with_target("petrary::passes", Level::TRACE))
    });
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log).with(passes))
        .expect("the command sets one subscriber");
}

impl PassLog {
    pub fn take(&self) -> String {
        std::mem::take(&mut self.0.lock().expect("adding text does not panic"))
    }
}

impl<S: Subscriber> Layer<S> for PassLog {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut self.clone());
    }
}

impl Visit for PassLog {
    fn record_str(&mut self, field: &Field, text: &str) {
        let parts =
            if field.name() == "pass" { ["// after ", text, "\n"] } else { ["", text, "\n"] };
        self.0.lock().expect("adding text does not panic").extend(parts);
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}
