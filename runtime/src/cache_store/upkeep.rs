//! Keeps a cache folder within its size limit, and lists, verifies, prunes and clears it. Only
//! files that are named like the cache's own are ever deleted.
//!
//! A write does not list the folder to learn its size. It appends one byte for every block to the
//! file `ledger`, which needs no lock. Once the ledger is too long, a listing prunes the folder to
//! nine tenths of its limit, and corrects the ledger.

use std::fs::{self, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use super::folder::{CacheFileName, Folder};
use super::key::{self, EntryId, EntryKind};
use super::miss::CacheMiss;
use super::statistics::{CacheCounter, count};
use super::trust;
use crate::error::{Error, Result};

/// The unit in which files take up disk space.
const BLOCK_BYTES: u64 = 4096;
/// A lock file or a temporary file that is older than this was left by a process that died.
const LONGEST_WORK: Duration = Duration::from_secs(600);
const LEDGER: &str = "ledger";
const PRUNING_LOCK: &str = "pruning.lock";

/// The number and the size of some of a cache folder's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Amount {
    /// The number of files.
    pub files: u64,
    /// The disk space that the files take, in whole blocks of 4 KiB.
    pub bytes: u64,
}

/// The disk usage of a cache folder, by kind of entry.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    /// The compiled code of kernels.
    pub code: Amount,
    /// The binaries that vendors' drivers made from the code.
    pub binaries: Amount,
    /// The front end's results, which save parsing.
    pub outlines: Amount,
    /// The sources that the code was compiled from, for bundles.
    pub sources: Amount,
    /// All entries, and the files that are being written.
    pub total: Amount,
}

/// The result of [`Folder::verify`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    /// The number of intact entries from this build of the compiler.
    pub whole: u64,
    /// The number of entries from other builds and versions, which may serve other programs.
    pub of_other_builds: u64,
    /// The files that no program will load, each with the reason.
    pub faults: Vec<(PathBuf, String)>,
}

struct ListedFile {
    name: CacheFileName,
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

impl Amount {
    pub(super) fn add(&mut self, bytes: u64) {
        self.files += 1;
        self.bytes += bytes.next_multiple_of(BLOCK_BYTES);
    }
}

impl Folder {
    /// Returns the folder's disk usage.
    pub fn usage(&self) -> Result<Usage> {
        let mut usage = Usage::default();
        for file in self.list().map_err(self.failed("list"))? {
            usage.total.add(file.bytes);
            let CacheFileName::Entry(id) = file.name else { continue };
            let amount = match id.kind {
                EntryKind::Code => &mut usage.code,
                EntryKind::Binary => &mut usage.binaries,
                EntryKind::Outline => &mut usage.outlines,
                EntryKind::Source => &mut usage.sources,
            };
            amount.add(file.bytes);
        }
        Ok(usage)
    }

    /// Reads and checks every entry, and changes nothing.
    pub fn verify(&self) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        for (id, path) in self.ids()? {
            match self.read(id) {
                Ok(entry) if entry.build == *key::BUILD => verdict.whole += 1,
                Ok(_) | Err(CacheMiss::OtherVersion) => verdict.of_other_builds += 1,
                Err(CacheMiss::Absent) => {}
                Err(miss) => verdict.faults.push((path, miss.to_string())),
            }
        }
        Ok(verdict)
    }

    /// Deletes damaged entries, and the files that dead processes left. Then deletes the least
    /// recently used entries, until at most `bytes` remain. Returns what was deleted.
    pub fn prune(&self, bytes: u64) -> Result<Amount> {
        let is_damaged = |id| matches!(self.read(id), Err(CacheMiss::Damaged));
        self.shrink(bytes, is_damaged, |_| {}).map_err(self.failed("prune"))
    }

    /// Deletes all of the cache's own files, and no other file in the folder. Returns what was
    /// deleted.
    pub fn clear(&self) -> Result<Amount> {
        let clear = || {
            let mut deleted = Amount::default();
            for file in self.list()? {
                delete(&file.path)?;
                deleted.add(file.bytes);
            }
            for name in [LEDGER, PRUNING_LOCK] {
                delete(&self.entries.join(name))?;
            }
            // Removal fails for a folder that holds other files, which is as intended.
            for (_, shard) in self.shards()? {
                _ = fs::remove_dir(shard);
            }
            _ = fs::remove_dir(&self.entries);
            Ok(deleted)
        };
        clear().map_err(self.failed("clear"))
    }

    /// Returns the entries, least recently used first.
    pub(super) fn ids(&self) -> Result<Vec<(EntryId, PathBuf)>> {
        self.check_trust().map_err(|miss| Error::invalid(miss.to_string()))?;
        let entry = |file: ListedFile| {
            if let CacheFileName::Entry(id) = file.name { Some((id, file.path)) } else { None }
        };
        Ok(self.list().map_err(self.failed("list"))?.into_iter().filter_map(entry).collect())
    }

    pub(super) fn failed(&self, action: &str) -> impl Fn(io::Error) -> Error {
        move |error| Error::File {
            message: format!("cannot {action} the cache {}: {error}", self.path().display()),
        }
    }

    /// Adds a write to the ledger. Returns whether the folder may now be too large.
    pub(super) fn add_to_ledger(&self, bytes: u64) -> io::Result<bool> {
        let mut ledger =
            trust::for_writing(self.is_shared).append(true).open(self.entries.join(LEDGER))?;
        let blocks = bytes.div_ceil(BLOCK_BYTES);
        ledger.write_all(&vec![0; blocks as usize])?;
        let all = ledger.metadata()?.len();
        // A new ledger does not count the files that were there before it.
        Ok(all == blocks || all > self.limit / BLOCK_BYTES)
    }

    /// Evicts entries until the folder is within its limit, unless another process is doing that.
    pub(super) fn keep_to_limit(&self) -> io::Result<()> {
        let lock = trust::for_writing(self.is_shared).open(self.entries.join(PRUNING_LOCK));
        if let Ok(Err(TryLockError::WouldBlock)) = lock.as_ref().map(fs::File::try_lock) {
            return Ok(());
        }
        let note = |used| {
            self.has_evicted.store(true, Relaxed);
            if used >= self.opened {
                count(CacheCounter::Displaced);
            }
        };
        // Other processes may keep writing meanwhile, and leave the pruning to this one.
        for _ in 0..3 {
            self.shrink(self.limit / 10 * 9, |_| false, note)?;
            if self.ledger_blocks() <= self.limit / BLOCK_BYTES {
                break;
            }
        }
        Ok(())
    }

    fn ledger_blocks(&self) -> u64 {
        fs::metadata(self.entries.join(LEDGER)).map_or(0, |ledger| ledger.len())
    }

    /// Deletes useless files, and then the oldest entries until at most `goal` bytes remain. Calls
    /// `on_eviction` with the time of last use of each entry that is evicted for its age.
    fn shrink(
        &self,
        goal: u64,
        is_damaged: impl Fn(EntryId) -> bool,
        on_eviction: impl Fn(SystemTime),
    ) -> io::Result<Amount> {
        let counted_before = self.ledger_blocks();
        let (useless, useful): (Vec<_>, Vec<_>) =
            self.list()?.into_iter().partition(|file| match file.name {
                CacheFileName::Entry(id) => is_damaged(id),
                CacheFileName::Lock | CacheFileName::Part => {
                    file.used.elapsed().is_ok_and(|age| age > LONGEST_WORK)
                }
            });
        let mut bytes: u64 = useful.iter().map(|file| file.bytes).sum();
        let mut deleted = Amount::default();
        for file in useless {
            delete(&file.path)?;
            deleted.add(file.bytes);
        }
        for file in useful.iter().filter(|file| matches!(file.name, CacheFileName::Entry(_))) {
            if bytes <= goal {
                break;
            }
            on_eviction(file.used);
            delete(&file.path)?;
            deleted.add(file.bytes);
            bytes -= file.bytes;
        }
        if self.entries.is_dir() && self.check_trust().is_ok() {
            let blocks = bytes / BLOCK_BYTES + self.ledger_blocks().saturating_sub(counted_before);
            let ledger = trust::for_writing(self.is_shared).open(self.entries.join(LEDGER));
            unless_gone(ledger.and_then(|ledger| ledger.set_len(blocks)))?;
        }
        Ok(deleted)
    }

    /// Returns the name and the path of each shard. Links are not followed.
    fn shards(&self) -> io::Result<Vec<(String, PathBuf)>> {
        let shard = |item: fs::DirEntry| {
            let name = item.file_name().into_string().ok()?;
            let is_hex = name.len() == 2
                && name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            (is_hex && item.file_type().ok()?.is_dir()).then(|| (name, item.path()))
        };
        Ok(items(&self.entries)?.into_iter().filter_map(shard).collect())
    }

    /// Returns the cache's own files, least recently used first.
    fn list(&self) -> io::Result<Vec<ListedFile>> {
        let mut files = Vec::new();
        for (shard, path) in self.shards()? {
            files.extend(items(&path)?.into_iter().filter_map(|item| {
                let name = CacheFileName::parse(&shard, item.file_name().to_str()?)?;
                let found = item.metadata().ok().filter(fs::Metadata::is_file)?;
                let bytes = found.len().next_multiple_of(BLOCK_BYTES);
                Some(ListedFile { name, path: item.path(), bytes, used: found.modified().ok()? })
            }));
        }
        files.sort_by(|a, b| (a.used, &a.path).cmp(&(b.used, &b.path)));
        Ok(files)
    }
}

/// Treats a missing file as success, since another process may delete anything at any time.
fn unless_gone<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.or_else(
        |error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) },
    )
}

fn items(folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
    unless_gone(fs::read_dir(folder).and_then(Iterator::collect))
}

fn delete(file: &Path) -> io::Result<()> {
    unless_gone(fs::remove_file(file))
}
