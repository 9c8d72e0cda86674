//! Lets one thread of one process make an entry while the others wait. This only saves work:
//! without it, each makes the entry, and the last rename wins.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use petrary_drivers::sync::{Condvar, Mutex};
use rustc_hash::FxHashSet;

use super::{Folder, Id};

/// A killed process loses its locks at once. This is for one that is stopped, or cut off from a
/// file server.
const PATIENCE: Duration = Duration::from_secs(20);

/// The entries that this process is making.
#[derive(Default)]
pub struct Turns {
    taken: Mutex<FxHashSet<Id>>,
    has_ended: Condvar,
}

pub struct Claim<'a> {
    turns: &'a Turns,
    id: Id,
    lock: Option<Lock>,
}

impl<'a> Claim<'a> {
    pub fn take(turns: &'a Turns, id: Id, folder: Option<&Folder>) -> Self {
        turns.has_ended.wait_while(&mut turns.taken.lock(), |taken| !taken.insert(id));
        let file = folder.and_then(|folder| folder.open_lock(id).ok());
        Self { turns, id, lock: file.and_then(|(file, path)| Lock::wait_for(file, path, PATIENCE)) }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.lock = None;
        self.turns.taken.lock().remove(&self.id);
        self.turns.has_ended.notify_all();
    }
}

/// Its file is deleted before it is released.
struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// `None` if the holder has ended its work, or takes too long.
    fn wait_for(file: File, path: PathBuf, patience: Duration) -> Option<Self> {
        let start = Instant::now();
        let mut has_waited = false;
        // Any other error means a file system without locks.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if start.elapsed() >= patience {
                return None;
            }
            has_waited = true;
            std::thread::sleep(
                (start.elapsed() / 8).clamp(Duration::from_micros(200), Duration::from_millis(20)),
            );
        }
        // If the holder ended and left no entry, the others would have no more luck by taking
        // turns.
        (!has_waited || path.exists()).then(|| Self { file, path })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        // A forked child may share the file, so closing it is not enough.
        _ = self.file.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_that_never_ends_is_passed_by() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let take =
            || Lock::wait_for(File::create(&path).unwrap(), path.clone(), Duration::from_millis(5));
        let holder = take();
        assert!(holder.is_some() && take().is_none() && path.exists());
        drop(holder);
        assert!(!path.exists() && take().is_some());
    }
}
