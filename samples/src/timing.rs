//! Times the preparation and the run of a kernel, for the table that the samples print.

use std::fmt;
use std::time::{Duration, Instant};

use petrary::cache;

pub struct Times {
    /// Whether the first preparation compiled the kernel, as opposed to finding it in the cache.
    has_compiled: bool,
    prepare: [Duration; 2],
    /// The first run and the second. Some drivers finish compiling at the first launch.
    run: [Duration; 2],
}

/// A step whose time is measured.
pub enum Step {
    /// Get the kernel ready, and launch nothing.
    Prepare,
    /// Launch it, and wait.
    Run,
}

impl Times {
    pub const HEADING: &str = "compile ms  from disk ms  cached ms  first run ms   run ms";

    /// Times each step twice.
    pub fn of(mut step: impl FnMut(Step) -> petrary::Result<()>) -> petrary::Result<Self> {
        let mut time = |which| {
            let start = Instant::now();
            step(which).map(|()| start.elapsed())
        };
        let before = cache::statistics().compiled;
        let prepare = [time(Step::Prepare)?, time(Step::Prepare)?];
        let run = [time(Step::Run)?, time(Step::Run)?];
        Ok(Self { has_compiled: cache::statistics().compiled > before, prepare, run })
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let milliseconds = |time: Duration| format!("{:.3}", time.as_secs_f64() * 1e3);
        let [first, cached] = self.prepare.map(milliseconds);
        let [first_run, run] = self.run.map(milliseconds);
        let (compile, load) = if self.has_compiled { (&*first, "-") } else { ("-", &*first) };
        write!(f, "{compile:>10} {load:>13} {cached:>10} {first_run:>13} {run:>8}")
    }
}
