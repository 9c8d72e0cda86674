//! A cache folder, which holds one checksummed file for each entry. Files are renamed into place.
//!
//! An entry's path is `petrary-entries/XX/REST.KIND`, where `XXREST` is its key in hexadecimal and
//! `XX` names its shard. Beside it may be `REST.lock` while it is being made, and
//! `REST.RANDOM.part` while it is being written. Its modification time is the time of its last use.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use super::key::{EntryId, EntryKind, Key};
use super::miss::CacheMiss;
use super::settings::Settings;
use super::trust;
use crate::error::Result;

/// The start of every entry. A checksum follows, then the compiler's build, and then the contents.
const MAGIC: &[u8] = b"petrary cache 2\n";
const MAGIC_OF_ANY_VERSION: &[u8] = b"petrary cache ";
const RANDOM_LETTERS: usize = 8;

/// A cache folder, from [`Settings::own_folder`]. Other processes may use the folder during any
/// call.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    /// The subfolder that holds all of the cache's own files.
    pub(super) entries: PathBuf,
    pub(crate) limit: u64,
    pub(super) is_shared: bool,
    pub(super) opened: SystemTime,
    /// Whether this process has evicted an entry to keep the folder within its size limit.
    pub(crate) has_evicted: AtomicBool,
}

pub(super) struct CacheEntry {
    pub build: Key,
    pub contents: Vec<u8>,
}

/// The kind of one of the cache's own files, as its name shows.
#[derive(Clone, Copy)]
pub(super) enum CacheFileName {
    Entry(EntryId),
    Lock,
    Part,
}

impl CacheFileName {
    /// Returns `None` for a file that is not the cache's own.
    pub fn parse(shard: &str, file: &str) -> Option<Self> {
        let (rest, ending) = file.split_once('.')?;
        let hex = [shard, rest].concat();
        let key = Key(blake3::Hash::from_hex(&hex).ok()?.into());
        if key.hex() != hex {
            return None;
        }
        match ending.strip_suffix(".part") {
            Some(random) => (random.len() == RANDOM_LETTERS).then_some(Self::Part),
            None if ending == "lock" => Some(Self::Lock),
            None => EntryKind::ALL
                .into_iter()
                .find(|kind| kind.name() == ending)
                .map(|kind| Self::Entry(EntryId { kind, key })),
        }
    }
}

impl Folder {
    pub(super) fn new(path: &Path, settings: &Settings) -> Self {
        // The program may change its working folder later.
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let limit = settings.disk_bytes;
        let is_shared = settings.trusts_others;
        Self {
            entries: path.join("petrary-entries"),
            path,
            limit,
            is_shared,
            opened: SystemTime::now(),
            has_evicted: AtomicBool::new(false),
        }
    }

    /// Returns the folder's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn file(&self, key: Key, ending: &str) -> PathBuf {
        let hex = key.hex();
        self.entries.join(&hex[..2]).join(format!("{}.{ending}", &hex[2..]))
    }

    /// Checks that no other user can write the folder. Every use checks again, since anyone may
    /// delete the folder and recreate it.
    pub(super) fn check_trust(&self) -> Result<(), CacheMiss> {
        let is_open = |path: &&PathBuf| {
            !self.is_shared
                && fs::metadata(path)
                    .is_ok_and(|found| found.is_dir() && !trust::is_private(&found))
        };
        [&self.path, &self.entries]
            .into_iter()
            .find(is_open)
            .map_or(Ok(()), |path| Err(CacheMiss::Untrusted(path.clone())))
    }

    pub(super) fn read(&self, id: EntryId) -> Result<CacheEntry, CacheMiss> {
        self.check_trust()?;
        let path = self.file(id.key, id.kind.name());
        let miss = |error: io::Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::StaleNetworkFileHandle => {
                CacheMiss::Absent
            }
            _ => CacheMiss::Unreadable(path.clone(), error),
        };
        let mut file = trust::for_reading().open(&path).map_err(miss)?;
        // The open file is checked too, so that swapping a folder on its path gains nothing.
        match file.metadata().map_err(miss)? {
            found if !found.is_file() => return Err(CacheMiss::Damaged),
            found if !self.is_shared && !trust::is_private(&found) => {
                return Err(CacheMiss::Untrusted(path));
            }
            _ => {}
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(miss)?;
        let Some(rest) = bytes.strip_prefix(MAGIC) else {
            let version = bytes.strip_prefix(MAGIC_OF_ANY_VERSION).and_then(|rest| rest.first());
            let is_other = version
                .is_some_and(|digit| digit.is_ascii_digit() && *digit != MAGIC[MAGIC.len() - 2]);
            return Err(if is_other { CacheMiss::OtherVersion } else { CacheMiss::Damaged });
        };
        let (sum, rest) = rest.split_first_chunk().ok_or(CacheMiss::Damaged)?;
        let (&build, contents) = rest.split_first_chunk().ok_or(CacheMiss::Damaged)?;
        if checksum(id, Key(build), contents) != *sum {
            return Err(CacheMiss::Damaged);
        }
        bytes.drain(..bytes.len() - contents.len());
        Ok(CacheEntry { build: Key(build), contents: bytes })
    }

    pub(crate) fn has(&self, id: EntryId) -> bool {
        self.file(id.key, id.kind.name()).exists()
    }

    /// Marks an entry as used. Returns `false` if the entry does not exist.
    pub(super) fn touch(&self, id: EntryId) -> bool {
        !trust::touch(&self.file(id.key, id.kind.name()))
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }

    /// Writes an entry. Nothing is flushed, because a file that a power cut truncates fails its
    /// checksum.
    pub(super) fn write(&self, id: EntryId, build: Key, contents: &[u8]) -> io::Result<()> {
        let bytes = [MAGIC, &checksum(id, build, contents), &build.0, contents].concat();
        let path = self.file(id.key, id.kind.name());
        let prefix = format!("{}.", &id.key.hex()[2..]);
        let must_prune = self.in_shard(&path, |shard| {
            let must_prune = self.add_to_ledger(bytes.len() as u64)?;
            let mut part = tempfile::Builder::new();
            trust::set_permissions(
                part.prefix(&prefix).rand_bytes(RANDOM_LETTERS).suffix(".part"),
                self.is_shared,
            );
            let mut part = part.tempfile_in(shard)?;
            part.as_file_mut().write_all(&bytes)?;
            part.persist(&path)?;
            Ok(must_prune)
        })?;
        if must_prune { self.keep_to_limit() } else { Ok(()) }
    }

    /// Opens the file whose lock says that an entry is being made.
    pub(super) fn open_lock(&self, id: EntryId) -> io::Result<(fs::File, PathBuf)> {
        let path = self.file(id.key, "lock");
        Ok((self.in_shard(&path, |_| trust::for_writing(self.is_shared).open(&path))?, path))
    }

    /// Runs `work` in the shard that holds `file`. Creates the shard if it is missing, or has just
    /// been deleted.
    fn in_shard<T>(&self, file: &Path, work: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let shard = file.parent().unwrap_or(&self.entries);
        let attempt = || {
            self.check_trust()
                .map_err(|miss| io::Error::other(miss.to_string()))
                .and_then(|()| work(shard))
        };
        let is_gone = |error: &io::Error| {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists)
        };
        let mut outcome = attempt();
        for _ in 0..5 {
            if outcome.as_ref().is_err_and(is_gone) {
                outcome = trust::make_folders(shard, self.is_shared).and_then(|()| attempt());
            }
        }
        outcome
    }
}

/// Returns an entry's checksum. It covers the id too, so that no entry can pass for another.
fn checksum(id: EntryId, build: Key, contents: &[u8]) -> [u8; 32] {
    blake3::Hasher::new_keyed(&id.key.0)
        .update(&[id.kind as u8])
        .update(&build.0)
        .update(contents)
        .finalize()
        .into()
}
