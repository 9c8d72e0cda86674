//! One kernel file, and what its header expects.
//!
//! Each file holds a kernel `k(global int *out)`, where `out[i]` starts as `i`. So a kernel reads
//! `out[1]` to get a 1 that the compiler cannot fold. A header of comments comes first:
//!
//! | Header | Meaning |
//! |---|---|
//! | `options:` | Build options |
//! | `launch: G / L` | The range and the group size; by default `1 / 1` |
//! | `needs: double` | Devices without that type skip the case |
//! | `clang: differs` | clang 15 gives other results, so its SPIR-V is not run |
//! | `words: N` | The length of `out`; by default one for each work-item |
//! | `expect: 1 2 3` | `out` after the launch |
//! | `expect: builds` | The kernel compiles, and is not launched |
//! | `expect: error at FILE:LINE about TOPIC` | The build fails, with that place and those words |
//! | No `expect` | The kernel checks itself, and leaves the line of a failed check in `out[0]` |

use std::fs;
use std::path::PathBuf;

use petrary::{Device, Source};

/// Relative to the package's folder, where tests run.
const FOLDERS: [&str; 2] = ["tests/cases", "../jit/tests/front/cases"];

pub struct Case {
    pub path: PathBuf,
    pub text: String,
}

/// The sizes of a case's launch, with one number for each dimension.
pub struct LaunchSizes {
    pub range: Vec<usize>,
    pub group: Vec<usize>,
}

impl Case {
    pub fn all() -> Vec<Self> {
        let mut cases = Vec::new();
        for entry in FOLDERS.iter().flat_map(|folder| fs::read_dir(folder).unwrap()) {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "cl" || extension == "cu") {
                cases.push(Self { text: fs::read_to_string(&path).unwrap(), path });
            }
        }
        assert!(cases.len() > 40);
        cases.sort_by(|a, b| a.path.cmp(&b.path));
        cases
    }

    pub fn name(&self) -> &str {
        self.path.file_stem().unwrap().to_str().unwrap()
    }

    fn header(&self, key: &str) -> Option<&str> {
        self.text
            .lines()
            .find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": "))
    }

    pub fn options(&self) -> &str {
        self.header("options").unwrap_or_default()
    }

    pub fn source(&self) -> Source {
        Source::from_file(&self.path).unwrap().options(self.options())
    }

    pub fn is_cuda(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "cu")
    }

    pub fn differs_in_clang(&self) -> bool {
        self.header("clang") == Some("differs")
    }

    pub fn expects_error(&self) -> bool {
        self.header("expect").is_some_and(|expect| expect.starts_with("error"))
    }

    /// Returns `None` for a case that is only built.
    pub fn launch_sizes(&self) -> Option<LaunchSizes> {
        if self.header("expect") == Some("builds") || self.expects_error() {
            return None;
        }
        let (range, group) = self.header("launch").unwrap_or("1 / 1").split_once('/').unwrap();
        let parse = |text: &str| text.split(',').map(|size| size.trim().parse().unwrap()).collect();
        Some(LaunchSizes { range: parse(range), group: parse(group) })
    }

    /// Whether a device has the types and the group size that the case needs.
    pub fn fits(&self, device: &Device) -> bool {
        let items = self.launch_sizes().map_or(1, |sizes| sizes.group.iter().product());
        items <= device.limits().group_items as usize
            && (device.limits().f64 || self.header("needs") != Some("double"))
    }

    /// Returns what `out` holds before the launch.
    pub fn initial_words(&self, range: &[usize]) -> Vec<i32> {
        let default = if self.header("expect").is_some() { range.iter().product() } else { 8 };
        (0..self.header("words").map_or(default, |words| words.parse().unwrap()) as i32).collect()
    }

    /// Compares an outcome with the header. The outcome is `out` after the launch, or an error.
    pub fn check(&self, outcome: Result<Vec<i32>, String>) -> Result<(), String> {
        match (self.header("expect"), outcome) {
            (Some(expect), Err(message))
                if let Some((place, topic)) = expect.split_once(" about ") =>
            {
                let place = place.strip_prefix("error at ").unwrap_or_default();
                let has_topic = message.lines().any(|line| {
                    line.starts_with("error") && line.to_lowercase().contains(&topic.to_lowercase())
                });
                if message.contains(place) && has_topic { Ok(()) } else { Err(message) }
            }
            (_, Err(message)) => Err(message),
            (Some("builds"), Ok(_)) => Ok(()),
            (Some(expect), Ok(words)) => {
                let found = words.iter().map(i32::to_string).collect::<Vec<_>>().join(" ");
                if found == expect { Ok(()) } else { Err(format!("got `{found}`")) }
            }
            (None, Ok(words)) if words[0] == 0 => Ok(()),
            (None, Ok(words)) => Err(format!("the check on line {} failed", words[0])),
        }
    }
}
