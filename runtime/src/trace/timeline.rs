//! The events of this process in the timeline, and the tracks that they lie on.

use std::cell::Cell;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use petrary_drivers::fork::{PerProcess, Process};
use petrary_drivers::sync::Mutex;
use petrary_jit::observe::{self, Listener};
use serde_json::{Value, json};

use super::file::SharedFile;
use crate::scheduler::Times;

/// Viewers round times, and drop a slice that then overlaps the one before it.
const GAP: Duration = Duration::from_nanos(4);

pub struct Timeline {
    path: PathBuf,
    file: Mutex<SharedFile>,
    has_failed: AtomicBool,
    /// A moment, and the file's time then.
    opened: (Instant, Duration),
    /// The threads and lanes that have a number.
    numbered: AtomicU32,
    lanes: Mutex<Vec<Lane>>,
}

/// A track for commands, none of which overlap.
struct Lane {
    name: String,
    number: u32,
    free_at: Instant,
}

/// What to do with a command that starts before the last on its track has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Overlap {
    /// It cannot have, so it started later.
    Impossible,
    NeedsOwnLane,
}

impl Timeline {
    /// `None` if none is wanted, or it cannot be written.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        static TIMELINE: PerProcess<Option<Timeline>> = PerProcess::new();
        TIMELINE.get_or_init(Self::from_environment).as_ref()
    }

    fn from_environment() -> Option<Self> {
        let path =
            PathBuf::from(std::env::var_os("PETRARY_TRACE").filter(|path| !path.is_empty())?);
        let program = std::env::current_exe().unwrap_or_default();
        let name = format!(
            "{} (process {})",
            program.file_name().unwrap_or_default().display(),
            std::process::id()
        );
        let introduce = |process| {
            line(process, 1, json!({"ph": "M", "name": "process_name", "args": {"name": name}}))
        };
        let file =
            SharedFile::open(&path, introduce).inspect_err(|error| warn(&path, error)).ok()?;
        observe::listen(Listener {
            begin: |stage| {
                Self::get().into_iter().for_each(|timeline| timeline.begin("compile", stage))
            },
            end: || Self::get().into_iter().for_each(Self::end),
        });
        let opened = (Instant::now(), file.age());
        let (has_failed, numbered, lanes) = Default::default();
        Some(Self { path, file: Mutex::new(file), has_failed, opened, numbered, lanes })
    }

    /// The two ends are written apart, so that work which never ends is shown too.
    pub fn begin(&self, category: &str, name: &str) {
        self.write(
            self.thread(),
            json!({"ph": "B", "ts": self.time(Instant::now()), "cat": category, "name": name}),
        );
    }

    pub fn end(&self) {
        self.write(self.thread(), json!({"ph": "E", "ts": self.time(Instant::now())}));
    }

    pub fn mark(&self, category: &str, name: &str, details: &Value) {
        let now = self.time(Instant::now());
        self.write(
            self.thread(),
            json!({"ph": "i", "s": "t", "ts": now, "cat": category, "name": name, "args": details}),
        );
    }

    /// Finds room for a command on a track. Returns its lane's number, and when it ran.
    pub fn place(&self, track: String, mut times: Times, overlap: Overlap) -> (u32, Times) {
        let mut lanes = self.lanes.lock();
        let suits = |lane: &Lane| {
            lane.name == track && (overlap == Overlap::Impossible || lane.free_at <= times.started)
        };
        let lane = match lanes.iter().position(suits) {
            Some(index) => &mut lanes[index],
            None => lanes.push_mut(Lane {
                number: self.new_track(&track),
                name: track,
                free_at: times.started,
            }),
        };
        let delay = lane.free_at.saturating_duration_since(times.started);
        (times.started, times.ended) = (times.started + delay, times.ended + delay);
        lane.free_at = times.ended + GAP;
        (lane.number, times)
    }

    pub fn slice(&self, lane: u32, category: &str, name: &str, times: Times, details: &Value) {
        let start = self.time(times.started);
        let length = microseconds(times.duration());
        self.write(
            lane,
            json!({"ph": "X", "ts": start, "dur": length, "cat": category, "name": name, "args": details}),
        );
    }

    fn time(&self, moment: Instant) -> f64 {
        microseconds(self.opened.1 + moment.saturating_duration_since(self.opened.0))
    }

    fn thread(&self) -> u32 {
        thread_local!(static TRACK: Cell<Option<(u32, Process)>> = const { Cell::new(None) });
        if let Some((number, process)) = TRACK.get()
            && !process.is_ancestor()
        {
            return number;
        }
        let number = self.new_track(&format!(
            "thread {}",
            std::thread::current().name().unwrap_or("without a name")
        ));
        TRACK.set(Some((number, Process::current())));
        number
    }

    fn new_track(&self, name: &str) -> u32 {
        let number = self.numbered.fetch_add(1, Relaxed) + 1;
        self.write(number, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}));
        number
    }

    fn write(&self, track: u32, event: Value) {
        let file = self.file.lock();
        if !self.has_failed.load(Relaxed)
            && let Err(error) = file.append(&line(file.process, track, event))
        {
            self.has_failed.store(true, Relaxed);
            warn(&self.path, &error);
        }
    }
}

fn line(process: u64, track: u32, mut event: Value) -> String {
    (event["pid"], event["tid"]) = (process.into(), track.into());
    format!("{event},\n")
}

fn microseconds(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e3
}

/// The program's own work goes on.
fn warn(path: &Path, error: &io::Error) {
    _ = writeln!(
        io::stderr(),
        "warning: cannot write the timeline {} (PETRARY_TRACE): {error}",
        path.display()
    );
}
