//! Recordings (`PETRARY_RECORD`): what programs build and launch, as lines of JSON. Users keep
//! recordings, so every version must stay readable.
//!
//! Each line is appended in one write, and names no device. So processes can share a file, a killed
//! process loses nothing, and recordings can be concatenated.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use petrary_drivers::sync::Mutex;
use serde::{Deserialize, Serialize};

use super::key::Key;
use super::recipe::Recipe;
use super::recorded_launch::{RecordedChild, RecordedLaunch, RecordedLaunches};
use crate::error::{Error, Result};

const VERSION: u32 = 1;
/// The most launches that are kept of those that differ only in the size of their range. They lead
/// to few group sizes.
const MAX_SIZES: u32 = 16;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum RecordingLine {
    PetraryRecording(u32),
    Source {
        id: String,
        #[serde(flatten)]
        recipe: Recipe,
    },
    Kernel {
        source: String,
        name: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        launch: Option<RecordedLaunch>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        child: Option<RecordedChild>,
    },
}

pub struct Recorder {
    path: PathBuf,
    state: Mutex<RecorderState>,
}

struct RecorderState {
    file: File,
    /// The hashes of the lines in the file.
    lines: HashSet<Key>,
    /// The number of launches that have been written for each class.
    sizes: HashMap<Key, u32>,
}

/// A source that is in the recording.
pub struct RecordedSource {
    recorder: &'static Recorder,
    id: String,
}

impl Recorder {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let failed = |error| Error::file("record to", path, &error);
        let mut file =
            File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        let mut old = Vec::new();
        if file.metadata().map_err(failed)?.is_file() {
            file.read_to_end(&mut old).map_err(failed)?;
        }
        if !old.trim_ascii().is_empty() && !is_recording(&old) {
            return Err(Error::invalid(format!(
                "cannot record to {}, which holds something else",
                path.display()
            )));
        }
        for (_, line) in lines(&old) {
            check_version(path, line)?;
        }
        if old.last().is_some_and(|&last| last != b'\n') {
            file.write_all(b"\n").map_err(failed)?;
        }
        let lines = lines(&old).map(|(_, line)| Key::of_bytes(line)).collect();
        let recorder = Self {
            path: path.into(),
            state: Mutex::new(RecorderState { file, lines, sizes: HashMap::new() }),
        };
        recorder.add(&RecordingLine::PetraryRecording(VERSION), None)?;
        Ok(recorder)
    }

    pub fn source(&'static self, recipe: Recipe) -> Result<RecordedSource> {
        let id = Key::of_bytes(&recipe.to_json()).hex()[..32].to_owned();
        self.add(&RecordingLine::Source { id: id.clone(), recipe }, None)?;
        Ok(RecordedSource { recorder: self, id })
    }

    /// Appends a line, unless the file has it already, or has enough launches of its `class`.
    fn add(&self, line: &RecordingLine, class: Option<Key>) -> Result<()> {
        let mut bytes = serde_json::to_vec(line).expect("lines are plain data");
        let key = Key::of_bytes(&bytes);
        let RecorderState { file, lines, sizes } = &mut *self.state.lock();
        let sizes = class.map(|class| sizes.entry(class).or_default());
        if lines.contains(&key) || sizes.as_deref() == Some(&MAX_SIZES) {
            return Ok(());
        }
        bytes.push(b'\n');
        file.write_all(&bytes).map_err(|error| Error::file("record to", &self.path, &error))?;
        lines.insert(key);
        if let Some(sizes) = sizes {
            *sizes += 1;
        }
        Ok(())
    }
}

impl RecordedSource {
    /// Records that the program asked for a kernel.
    pub fn add_kernel(&self, name: &str) -> Result<()> {
        self.recorder.add(&self.line(name, None, None), None)
    }

    /// Records a launch. Launches that differ only in size have the same `class`.
    pub fn add_launch(&self, name: &str, launch: RecordedLaunch, class: Key) -> Result<()> {
        let class = Key::of(&(&self.id, name, class));
        self.recorder.add(&self.line(name, Some(launch), None), Some(class))
    }

    /// Records a dispatch of one of a kernel's children.
    pub fn add_child(&self, name: &str, child: RecordedChild) -> Result<()> {
        self.recorder.add(&self.line(name, None, Some(child)), None)
    }

    fn line(
        &self,
        name: &str,
        launch: Option<RecordedLaunch>,
        child: Option<RecordedChild>,
    ) -> RecordingLine {
        RecordingLine::Kernel { source: self.id.clone(), name: name.into(), launch, child }
    }
}

/// Returns the lines that are not empty, each with its line number.
fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let lines = bytes.split(|&byte| byte == b'\n');
    let lines =
        lines.map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

/// Returns the format version, if the line states one.
fn version(line: &[u8]) -> Option<u32> {
    if line.len() >= 100 {
        return None;
    }
    if let RecordingLine::PetraryRecording(version) = serde_json::from_slice(line).ok()? {
        Some(version)
    } else {
        None
    }
}

fn check_version(path: &Path, line: &[u8]) -> Result<()> {
    match version(line) {
        None | Some(VERSION) => Ok(()),
        Some(other) => Err(Error::later_version(
            &format!("the recording {}", path.display()),
            other.into(),
            VERSION,
        )),
    }
}

pub fn is_recording(bytes: &[u8]) -> bool {
    let key = |line: &[u8]| {
        Some(line.strip_prefix(b"{")?.trim_ascii_start().starts_with(b"\"petrary-recording\""))
    };
    lines(bytes).next().and_then(|(_, line)| key(line)).unwrap_or(false)
}

#[derive(Default)]
pub struct Recording {
    /// The sources, each with the kernels that the program asked for.
    pub sources: Vec<(Recipe, BTreeMap<String, RecordedLaunches>)>,
    /// An error for each damaged line.
    pub faults: Vec<Error>,
}

pub fn read(path: &Path, bytes: &[u8]) -> Result<Recording> {
    let mut recording = Recording::default();
    let mut places = HashMap::new();
    for (number, line) in lines(bytes) {
        check_version(path, line)?;
        let mut fault = |what: &str| {
            recording.faults.push(Error::invalid(format!("{}:{number}: {what}", path.display())))
        };
        match serde_json::from_slice(line) {
            Ok(RecordingLine::PetraryRecording(_)) => {}
            Ok(RecordingLine::Source { id, recipe }) => {
                places.entry(id).or_insert_with(|| {
                    recording.sources.push((recipe, BTreeMap::new()));
                    recording.sources.len() - 1
                });
            }
            Ok(RecordingLine::Kernel { source, name, launch, child }) => {
                match places.get(&source) {
                    Some(&place) => {
                        let recorded = recording.sources[place].1.entry(name).or_default();
                        recorded.launches.extend(launch);
                        recorded.children.extend(child);
                    }
                    None => fault(&format!(
                        "the source of kernel `{}` is not in the recording",
                        name.escape_debug()
                    )),
                }
            }
            Err(_) => fault("this line of the recording is damaged"),
        }
    }
    Ok(recording)
}
