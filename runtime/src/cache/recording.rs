//! `PETRARY_RECORD`: what programs build and launch, as lines of JSON. Users keep these, so every
//! version must go on being read.
//!
//! Each line is appended in one write, and names no device. So processes can share a file, one that
//! is killed loses nothing, and recordings can be joined.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use petrary_drivers::sync::Mutex;
use serde::{Deserialize, Serialize};

use super::{Key, Recipe};
use crate::error::{Error, Result};
use crate::launch::{ChildForm, Form, Forms};

const VERSION: u32 = 1;
/// Of launches that differ in the size of their range alone, so many are kept. Few group sizes come
/// of them.
const MAX_SIZES: u32 = 16;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line {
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
        launch: Option<Form>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        child: Option<ChildForm>,
    },
}

pub struct Recorder {
    path: PathBuf,
    state: Mutex<State>,
}

struct State {
    file: File,
    lines: HashSet<Key>,
    sizes: HashMap<Key, u32>,
}

/// A source that is in the recording.
pub struct Recorded {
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
        lines(&old).try_for_each(|(_, line)| check_version(path, line))?;
        if old.last().is_some_and(|&last| last != b'\n') {
            file.write_all(b"\n").map_err(failed)?;
        }
        let lines = lines(&old).map(|(_, line)| Key::of_bytes(line)).collect();
        let recorder = Self {
            path: path.into(),
            state: Mutex::new(State { file, lines, sizes: HashMap::new() }),
        };
        recorder.add(&Line::PetraryRecording(VERSION), None)?;
        Ok(recorder)
    }

    pub fn source(&'static self, recipe: Recipe) -> Result<Recorded> {
        let id = Key::of_bytes(&recipe.to_json()).hex()[..32].to_owned();
        self.add(&Line::Source { id: id.clone(), recipe }, None)?;
        Ok(Recorded { recorder: self, id })
    }

    /// `family` is shared by launches that differ in size alone.
    fn add(&self, line: &Line, family: Option<Key>) -> Result<()> {
        let mut bytes = serde_json::to_vec(line).expect("lines are plain data");
        let key = Key::of_bytes(&bytes);
        let State { file, lines, sizes } = &mut *self.state.lock();
        let sizes = family.map(|family| sizes.entry(family).or_default());
        if lines.contains(&key) || sizes.as_deref() == Some(&MAX_SIZES) {
            return Ok(());
        }
        bytes.push(b'\n');
        file.write_all(&bytes).map_err(|error| Error::file("record to", &self.path, &error))?;
        lines.insert(key);
        sizes.into_iter().for_each(|sizes| *sizes += 1);
        Ok(())
    }
}

impl Recorded {
    pub fn kernel(&self, name: &str, launch: Option<Form>, child: Option<ChildForm>) -> Result<()> {
        let family = launch.as_ref().map(|form| Key::of(&(&self.id, name, form.class())));
        self.recorder.add(
            &Line::Kernel { source: self.id.clone(), name: name.into(), launch, child },
            family,
        )
    }
}

/// Those that are not empty, with their numbers.
fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let lines = bytes.split(|&byte| byte == b'\n');
    let lines =
        lines.map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

fn version(line: &[u8]) -> Option<u32> {
    let short = Some(line).filter(|line| line.len() < 100)?;
    if let Line::PetraryRecording(version) = serde_json::from_slice(short).ok()? {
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
    /// Each with the kernels that were asked for.
    pub sources: Vec<(Recipe, BTreeMap<String, Forms>)>,
    /// One for each line that is damaged.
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
            Ok(Line::PetraryRecording(_)) => {}
            Ok(Line::Source { id, recipe }) => {
                places.entry(id).or_insert_with(|| {
                    recording.sources.push((recipe, BTreeMap::new()));
                    recording.sources.len() - 1
                });
            }
            Ok(Line::Kernel { source, name, launch, child }) => match places.get(&source) {
                Some(&place) => {
                    let forms = recording.sources[place].1.entry(name).or_default();
                    forms.launches.extend(launch);
                    forms.children.extend(child);
                }
                None => fault(&format!(
                    "the source of kernel `{}` is not in the recording",
                    name.escape_debug()
                )),
            },
            Err(_) => fault("this line of the recording is damaged"),
        }
    }
    Ok(recording)
}
