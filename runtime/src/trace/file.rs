//! The timeline's file, in Chrome's trace format. It is a JSON array that is never closed, which
//! that format allows.
//!
//! Each event is one line, appended in one write. So the file is valid at any time, and processes
//! can share it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The start of the file. The Unix time in microseconds follows, from which all timestamps count.
const START: &str = r#"[{"ph":"M","name":"petrary_timeline","pid":1,"tid":1,"args":{"origin":"#;

pub struct SharedFile {
    file: File,
    /// This process's number in the file. It is unique even among processes on several machines.
    pub process: u64,
    origin: SystemTime,
}

impl SharedFile {
    /// Opens or creates the file. `introduce` returns the first line for the process with a given
    /// number.
    pub fn open(path: &Path, introduce: impl FnOnce(u64) -> String) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        // Without locks, as on some network file systems, appending still keeps lines apart.
        let is_locked = file.lock().is_ok();
        let metadata = file.metadata()?;
        let mut lines = String::new();
        let length = if metadata.is_file() { metadata.len() } else { 0 };
        let origin = if length == 0 {
            let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
            lines = format!("{START}{now}}}}},\n");
            now
        } else {
            read_origin(&file)?
        };
        let process =
            if is_locked && metadata.is_file() { length + 1 } else { std::process::id().into() };
        let shared = Self { file, process, origin: UNIX_EPOCH + Duration::from_micros(origin) };
        shared.write_and_unlock(&(lines + &introduce(process)), is_locked)?;
        Ok(shared)
    }

    /// Returns the current time, counted from the file's origin.
    pub fn age(&self) -> Duration {
        self.origin.elapsed().unwrap_or_default()
    }

    pub fn append(&self, lines: &str) -> io::Result<()> {
        // NFS appends at the end of the file as this machine last saw it, and only a lock refreshes
        // that.
        let is_locked = self.file.lock().is_ok();
        self.write_and_unlock(lines, is_locked)
    }

    fn write_and_unlock(&self, lines: &str, is_locked: bool) -> io::Result<()> {
        let length = self.file.metadata().map(|metadata| metadata.len());
        let outcome = (&self.file).write_all(lines.as_bytes());
        if let (Err(_), Ok(length), true) = (&outcome, length, is_locked) {
            // A full disk must not leave half a line.
            _ = self.file.set_len(length);
        }
        _ = self.file.unlock();
        outcome
    }
}

fn read_origin(file: &File) -> io::Result<u64> {
    let mut start = Vec::new();
    file.take(START.len() as u64 + 20).read_to_end(&mut start)?;
    let origin =
        || String::from_utf8_lossy(&start).strip_prefix(START)?.split('}').next()?.parse().ok();
    origin().ok_or_else(|| io::Error::other("it holds something else"))
}
