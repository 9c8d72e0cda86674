//! Keeps a folder to its size, and looks after it. Only files with the names of the cache's own are
//! ever deleted.
//!
//! No write lists the folder to learn its size. Each appends a byte for every block to the file
//! `ledger`, which takes no lock. Once that is too long, a listing prunes the folder to nine
//! tenths, and sets the ledger right.

use std::fs::{self, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use super::folder::Name;
use super::{Count, Folder, Id, Kind, Miss, count, key, trust};
use crate::error::{Error, Result};

/// Files take room in these.
const BLOCK_BYTES: u64 = 4096;
/// A lock or a part that is older was left by a process that died.
const LONGEST_WORK: Duration = Duration::from_secs(600);
const LEDGER: &str = "ledger";
const PRUNING_LOCK: &str = "pruning.lock";

/// Some of a cache folder's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Amount {
    /// How many they are.
    pub files: u64,
    /// The room that they take, in whole blocks of 4 KiB.
    pub bytes: u64,
}

/// What a cache folder holds.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    /// Kernels' code.
    pub code: Amount,
    /// What vendors' drivers made of the code.
    pub binaries: Amount,
    /// What spares parsing.
    pub outlines: Amount,
    /// What the code was compiled from, for bundles.
    pub sources: Amount,
    /// All these, and what is being written.
    pub total: Amount,
}

/// What [`Folder::verify`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    /// The entries that are whole, and from this build of the compiler.
    pub whole: u64,
    /// Those from other builds and versions, which may serve other programs.
    pub of_other_builds: u64,
    /// The files that no program will load, each with the reason.
    pub faults: Vec<(PathBuf, String)>,
}

struct Listed {
    name: Name,
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

impl Amount {
    pub(super) fn add(&mut self, bytes: u64) {
        (self.files, self.bytes) =
            (self.files + 1, self.bytes + bytes.next_multiple_of(BLOCK_BYTES));
    }
}

impl Folder {
    /// Counts its files.
    pub fn usage(&self) -> Result<Usage> {
        let mut usage = Usage::default();
        for file in self.list().map_err(self.failed("list"))? {
            usage.total.add(file.bytes);
            let Name::Entry(id) = file.name else { continue };
            let amount = match id.kind {
                Kind::Code => &mut usage.code,
                Kind::Binary => &mut usage.binaries,
                Kind::Outline => &mut usage.outlines,
                Kind::Source => &mut usage.sources,
            };
            amount.add(file.bytes);
        }
        Ok(usage)
    }

    /// Reads every entry, and changes nothing.
    pub fn verify(&self) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        for (id, path) in self.ids()? {
            match self.read(id) {
                Ok(entry) if entry.build == *key::BUILD => verdict.whole += 1,
                Ok(_) | Err(Miss::OtherVersion) => verdict.of_other_builds += 1,
                Err(Miss::Absent) => {}
                Err(miss) => verdict.faults.push((path, miss.to_string())),
            }
        }
        Ok(verdict)
    }

    /// Deletes damaged entries and what dead processes left. Then it deletes what was used longest
    /// ago, until no more than so many bytes remain.
    pub fn prune(&self, bytes: u64) -> Result<Amount> {
        let is_damaged = |id| matches!(self.read(id), Err(Miss::Damaged));
        self.shrink(bytes, is_damaged, |_| {}).map_err(self.failed("prune"))
    }

    /// Deletes all of the cache's own files, and nothing else that lies in the folder.
    pub fn clear(&self) -> Result<Amount> {
        let clear = || {
            let mut deleted = Amount::default();
            for file in self.list()? {
                delete(&file.path)?;
                deleted.add(file.bytes);
            }
            [LEDGER, PRUNING_LOCK]
                .into_iter()
                .try_for_each(|name| delete(&self.entries.join(name)))?;
            // These fail for folders that hold something else.
            self.shelves()?.iter().for_each(|(_, shelf)| _ = fs::remove_dir(shelf));
            _ = fs::remove_dir(&self.entries);
            Ok(deleted)
        };
        clear().map_err(self.failed("clear"))
    }

    /// Its entries, those that were used longest ago first.
    pub(super) fn ids(&self) -> Result<Vec<(Id, PathBuf)>> {
        self.check_trust().map_err(|miss| Error::invalid(miss.to_string()))?;
        let entry = |file: Listed| {
            if let Name::Entry(id) = file.name { Some((id, file.path)) } else { None }
        };
        Ok(self.list().map_err(self.failed("list"))?.into_iter().filter_map(entry).collect())
    }

    pub(super) fn failed(&self, action: &str) -> impl Fn(io::Error) -> Error {
        move |error| Error::File {
            message: format!("cannot {action} the cache {}: {error}", self.path().display()),
        }
    }

    /// Returns whether the folder may now be too large.
    pub(super) fn add_to_ledger(&self, bytes: u64) -> io::Result<bool> {
        let mut ledger =
            trust::for_writing(self.is_shared).append(true).open(self.entries.join(LEDGER))?;
        let blocks = bytes.div_ceil(BLOCK_BYTES);
        ledger.write_all(&vec![0; blocks as usize])?;
        let all = ledger.metadata()?.len();
        // A new ledger knows nothing of what was there before it.
        Ok(all == blocks || all > self.limit / BLOCK_BYTES)
    }

    pub(super) fn keep_to_limit(&self) -> io::Result<()> {
        let lock = trust::for_writing(self.is_shared).open(self.entries.join(PRUNING_LOCK));
        if let Ok(Err(TryLockError::WouldBlock)) = lock.as_ref().map(fs::File::try_lock) {
            return Ok(());
        }
        let note = |used| {
            self.has_evicted.store(true, Relaxed);
            if used >= self.opened {
                count(Count::Displaced);
            }
        };
        // Others have gone on writing meanwhile, and have left the pruning to this process.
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

    /// `evicts` hears when each entry that goes for its age was last used.
    fn shrink(
        &self,
        goal: u64,
        is_damaged: impl Fn(Id) -> bool,
        evicts: impl Fn(SystemTime),
    ) -> io::Result<Amount> {
        let counted_before = self.ledger_blocks();
        let (useless, useful): (Vec<_>, Vec<_>) =
            self.list()?.into_iter().partition(|file| match file.name {
                Name::Entry(id) => is_damaged(id),
                Name::Lock | Name::Part => file.used.elapsed().is_ok_and(|age| age > LONGEST_WORK),
            });
        let mut bytes: u64 = useful.iter().map(|file| file.bytes).sum();
        let entries = useful.iter().filter(|file| matches!(file.name, Name::Entry(_)));
        let oldest = entries.take_while(|file| {
            let must_go = bytes > goal;
            bytes -= if must_go { file.bytes } else { 0 };
            must_go
        });
        let mut deleted = Amount::default();
        for file in useless.iter().chain(oldest.inspect(|file| evicts(file.used))) {
            delete(&file.path)?;
            deleted.add(file.bytes);
        }
        if self.entries.is_dir() && self.check_trust().is_ok() {
            let blocks = bytes / BLOCK_BYTES + self.ledger_blocks().saturating_sub(counted_before);
            let ledger = trust::for_writing(self.is_shared).open(self.entries.join(LEDGER));
            unless_gone(ledger.and_then(|ledger| ledger.set_len(blocks)))?;
        }
        Ok(deleted)
    }

    /// Each with its name. Links are not followed.
    fn shelves(&self) -> io::Result<Vec<(String, PathBuf)>> {
        let shelf = |item: fs::DirEntry| {
            let name = item.file_name().into_string().ok()?;
            let is_hex = name.len() == 2
                && name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            (is_hex && item.file_type().ok()?.is_dir()).then(|| (name, item.path()))
        };
        Ok(items(&self.entries)?.into_iter().filter_map(shelf).collect())
    }

    /// Those that were used longest ago first.
    fn list(&self) -> io::Result<Vec<Listed>> {
        let mut files = Vec::new();
        for (shelf, path) in self.shelves()? {
            files.extend(items(&path)?.into_iter().filter_map(|item| {
                let name = Name::parse(&shelf, item.file_name().to_str()?)?;
                let found = item.metadata().ok().filter(fs::Metadata::is_file)?;
                let bytes = found.len().next_multiple_of(BLOCK_BYTES);
                Some(Listed { name, path: item.path(), bytes, used: found.modified().ok()? })
            }));
        }
        files.sort_by(|a, b| (a.used, &a.path).cmp(&(b.used, &b.path)));
        Ok(files)
    }
}

/// Another process may delete anything at any time.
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
