//! Claims: one thread of one process makes an entry while the others wait. A claim only saves work.
//! Without one, each thread makes the entry, and the last rename wins.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use petrary_drivers::sync::{Condvar, Mutex};
use rustc_hash::FxHashSet;

use super::folder::Folder;
use super::key::EntryId;

/// How long to wait for another process. A killed process loses its locks at once, so this matters
/// only if it is stopped, or cut off from a file server.
const TIMEOUT: Duration = Duration::from_secs(20);

/// The entries that this process is making.
#[derive(Default)]
pub struct ActiveClaims {
    taken: Mutex<FxHashSet<EntryId>>,
    has_ended: Condvar,
}

/// The right to make an entry, until this is dropped.
pub struct Claim<'a> {
    claims: &'a ActiveClaims,
    id: EntryId,
    lock: Option<LockFile>,
}

impl<'a> Claim<'a> {
    pub fn take(claims: &'a ActiveClaims, id: EntryId, folder: Option<&Folder>) -> Self {
        let mut taken = claims.taken.lock();
        claims.has_ended.wait_while(&mut taken, |taken| taken.contains(&id));
        taken.insert(id);
        drop(taken);
        let file = folder.and_then(|folder| folder.open_lock(id).ok());
        Self {
            claims,
            id,
            lock: file.and_then(|(file, path)| LockFile::wait_for(file, path, TIMEOUT)),
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.lock = None;
        self.claims.taken.lock().remove(&self.id);
        self.claims.has_ended.notify_all();
    }
}

/// A lock file, which is deleted before it is unlocked.
struct LockFile {
    file: File,
    path: PathBuf,
}

impl LockFile {
    /// Waits for the lock. Returns `None` if the holder has finished its work, or takes too long.
    fn wait_for(file: File, path: PathBuf, timeout: Duration) -> Option<Self> {
        let start = Instant::now();
        let mut has_waited = false;
        // Any error but `WouldBlock` means a file system without locks.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if start.elapsed() >= timeout {
                return None;
            }
            has_waited = true;
            std::thread::sleep(
                (start.elapsed() / 8).clamp(Duration::from_micros(200), Duration::from_millis(20)),
            );
        }
        // If the holder finished and left no entry, the waiters would gain nothing by taking turns.
        (!has_waited || path.exists()).then(|| Self { file, path })
    }
}

impl Drop for LockFile {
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
        let take = || {
            LockFile::wait_for(File::create(&path).unwrap(), path.clone(), Duration::from_millis(5))
        };
        let holder = take();
        assert!(holder.is_some() && take().is_none() && path.exists());
        drop(holder);
        assert!(!path.exists() && take().is_some());
    }
}
