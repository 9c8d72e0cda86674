//! This process's events in the timeline, and the tracks that they are drawn on.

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

/// The gap between slices. Viewers round times, and drop a slice that then overlaps the one before.
const GAP: Duration = Duration::from_nanos(4);

/// When a command ran. The duration is from the device's own clock, if it has one and the command
/// is one submission. The start is the earliest time at which, as far as the host knows, it could
/// have run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Times {
    /// When the command started.
    pub started: Instant,
    /// When the command ended.
    pub ended: Instant,
}

impl Times {
    /// Returns how long the command ran.
    pub fn duration(&self) -> Duration {
        self.ended - self.started
    }
}

pub struct Timeline {
    path: PathBuf,
    file: Mutex<SharedFile>,
    has_failed: AtomicBool,
    /// The instant at which the file was opened.
    opened_at: Instant,
    /// The file's time at `opened_at`.
    age_when_opened: Duration,
    /// The number of tracks so far, for threads and for lanes.
    track_count: AtomicU32,
    lanes: Mutex<Vec<Lane>>,
}

/// A track of commands that do not overlap.
struct Lane {
    name: String,
    number: u32,
    free_at: Instant,
}

/// How to draw a command that starts before the previous one on its track has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Overlap {
    /// The commands cannot have overlapped, so the later one is delayed.
    Impossible,
    /// The commands ran concurrently, so the later one goes to another lane.
    NeedsOwnLane,
}

impl Timeline {
    /// Returns the timeline, or `None` if it is off or its file cannot be written.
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
                if let Some(timeline) = Self::get() {
                    timeline.begin("compile", stage);
                }
            },
            end: || {
                if let Some(timeline) = Self::get() {
                    timeline.end();
                }
            },
        });
        Some(Self {
            path,
            opened_at: Instant::now(),
            age_when_opened: file.age(),
            file: Mutex::new(file),
            has_failed: AtomicBool::new(false),
            track_count: AtomicU32::new(0),
            lanes: Mutex::default(),
        })
    }

    /// Begins a span on this thread's track. The end is a separate event, so that a span which
    /// never ends is shown too.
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

    /// Finds a lane of the track for a command. Returns the lane's number, and the command's times.
    pub fn assign_lane(&self, track: String, mut times: Times, overlap: Overlap) -> (u32, Times) {
        let mut lanes = self.lanes.lock();
        let fits = |lane: &Lane| {
            lane.name == track && (overlap == Overlap::Impossible || lane.free_at <= times.started)
        };
        let lane = match lanes.iter().position(fits) {
            Some(index) => &mut lanes[index],
            None => lanes.push_mut(Lane {
                number: self.new_track(&track),
                name: track,
                free_at: times.started,
            }),
        };
        let delay = lane.free_at.saturating_duration_since(times.started);
        times.started += delay;
        times.ended += delay;
        lane.free_at = times.ended + GAP;
        (lane.number, times)
    }

    pub fn slice(&self, lane: u32, category: &str, name: &str, times: Times, details: &Value) {
        let start = self.time(times.started);
        let length = microseconds(times.duration());
        self.write(
            lane,
            json!({
                "ph": "X", "ts": start, "dur": length,
                "cat": category, "name": name, "args": details,
            }),
        );
    }

    fn time(&self, moment: Instant) -> f64 {
        microseconds(self.age_when_opened + moment.saturating_duration_since(self.opened_at))
    }

    /// Returns the number of this thread's track.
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
        let number = self.track_count.fetch_add(1, Relaxed) + 1;
        self.write(number, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}));
        number
    }

    fn write(&self, track: u32, event: Value) {
        let file = self.file.lock();
        if self.has_failed.load(Relaxed) {
            return;
        }
        if let Err(error) = file.append(&line(file.process, track, event)) {
            self.has_failed.store(true, Relaxed);
            warn(&self.path, &error);
        }
    }
}

fn line(process: u64, track: u32, mut event: Value) -> String {
    event["pid"] = process.into();
    event["tid"] = track.into();
    format!("{event},\n")
}

fn microseconds(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e3
}

/// Reports a failure to write the timeline. It is only a warning, so the program carries on.
fn warn(path: &Path, error: &io::Error) {
    _ = writeln!(
        io::stderr(),
        "warning: cannot write the timeline {} (PETRARY_TRACE): {error}",
        path.display()
    );
}
