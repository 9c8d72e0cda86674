//! The reasons for cache misses, and the log events for hits and misses.

use std::fmt;
use std::path::PathBuf;

use serde_json::json;

use super::EntryOrigin;
use super::key::EntryId;
use crate::trace;

#[derive(Debug)]
pub enum CacheMiss {
    Off,
    Absent,
    Damaged,
    OtherVersion,
    Untrusted(PathBuf),
    Unreadable(PathBuf, std::io::Error),
    /// An included file has changed. The text is its name in the `#include`.
    IncludeChanged(String),
    /// The files' names are compiled into the program, and have changed.
    Moved,
    /// The driver refused the cached code.
    Refused,
}

impl fmt::Display for CacheMiss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.write_str("the disk cache is off"),
            Self::Absent => f.write_str("there is no entry"),
            Self::Damaged => f.write_str("the entry is damaged"),
            Self::OtherVersion => f.write_str("the entry is from another version"),
            Self::Untrusted(path) => {
                let remedy = "make it private, or set PETRARY_CACHE_TRUST=1";
                write!(f, "other users can write {}; {remedy}", path.display())
            }
            Self::Unreadable(path, error) => write!(f, "cannot read {}: {error}", path.display()),
            Self::IncludeChanged(name) => write!(f, "the included file `{name}` has changed"),
            Self::Moved => f.write_str(
                "the source has moved, and its name is in the code, through `__FILE__` or `-g`",
            ),
            Self::Refused => f.write_str("the driver refused the entry"),
        }
    }
}

impl EntryId {
    /// Logs a miss. `name` is that of the source or the kernel.
    pub fn report_miss(self, name: &str, reason: &CacheMiss) {
        tracing::info!(target: "petrary::cache", entry = self.kind.name(), name, %reason, "miss");
        trace::mark("cache", || {
            (format!("miss: {} of {name}", self.kind.name()), json!({"reason": reason.to_string()}))
        });
    }

    pub fn report_hit(self, name: &str, from: EntryOrigin) {
        tracing::debug!(target: "petrary::cache", entry = self.kind.name(), name, ?from, "hit");
        trace::mark("cache", || {
            (format!("hit: {} of {name}", self.kind.name()), json!({"from": format!("{from:?}")}))
        });
    }
}
