//! A cache folder: one checksummed file for each entry, renamed into place.
//!
//! An entry is `petrary-entries/XX/REST.KIND`, of its key in hexadecimal. Beside it may stand
//! `REST.lock` while it is being made, and `REST.RANDOM.part` while it is being written. Its time
//! of modification is that of its last use.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use super::{Id, Key, Kind, Miss, Settings, trust};

/// Starts every entry. A checksum follows, then the compiler's build, and then the contents.
const MAGIC: &[u8] = b"petrary cache 2\n";
const MAGIC_OF_ANY_VERSION: &[u8] = b"petrary cache ";
const RANDOM_LETTERS: usize = 8;

/// A cache folder, from [`Settings::own_folder`]. Other processes may use it during any of this.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    /// All that is the cache's own lies in here.
    pub(super) entries: PathBuf,
    pub(super) limit: u64,
    pub(super) is_shared: bool,
    pub(super) opened: SystemTime,
    /// Whether this process has deleted an entry to keep the folder to its size.
    pub(super) has_evicted: AtomicBool,
}

pub(super) struct Entry {
    pub build: Key,
    pub contents: Vec<u8>,
}

/// A file of the cache's own.
#[derive(Clone, Copy)]
pub(super) enum Name {
    Entry(Id),
    Lock,
    Part,
}

impl Name {
    pub fn parse(shelf: &str, file: &str) -> Option<Self> {
        let (rest, ending) = file.split_once('.')?;
        let hex = [shelf, rest].concat();
        let key =
            Some(Key(blake3::Hash::from_hex(&hex).ok()?.into())).filter(|key| key.hex() == hex)?;
        match ending.strip_suffix(".part") {
            Some(random) => (random.len() == RANDOM_LETTERS).then_some(Self::Part),
            None if ending == "lock" => Some(Self::Lock),
            None => Kind::ALL
                .into_iter()
                .find(|kind| kind.name() == ending)
                .map(|kind| Self::Entry(Id { kind, key })),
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

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn file(&self, key: Key, ending: &str) -> PathBuf {
        let hex = key.hex();
        self.entries.join(&hex[..2]).join(format!("{}.{ending}", &hex[2..]))
    }

    /// It is asked at each use, since the folder may be deleted, and made again by anyone.
    pub(super) fn check_trust(&self) -> Result<(), Miss> {
        let is_open = |path: &&PathBuf| {
            !self.is_shared
                && fs::metadata(path)
                    .is_ok_and(|found| found.is_dir() && !trust::is_private(&found))
        };
        [&self.path, &self.entries]
            .into_iter()
            .find(is_open)
            .map_or(Ok(()), |path| Err(Miss::Untrusted(path.clone())))
    }

    pub(super) fn read(&self, id: Id) -> Result<Entry, Miss> {
        self.check_trust()?;
        let path = self.file(id.key, id.kind.name());
        let miss = |error: io::Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::StaleNetworkFileHandle => {
                Miss::Absent
            }
            _ => Miss::Unreadable(path.clone(), error),
        };
        let mut file = trust::for_reading().open(&path).map_err(miss)?;
        // The open file is checked too, so that nothing is gained by swapping a folder on the way
        // to it.
        match file.metadata().map_err(miss)? {
            found if !found.is_file() => return Err(Miss::Damaged),
            found if !self.is_shared && !trust::is_private(&found) => {
                return Err(Miss::Untrusted(path));
            }
            _ => {}
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(miss)?;
        let Some(rest) = bytes.strip_prefix(MAGIC) else {
            let version = bytes.strip_prefix(MAGIC_OF_ANY_VERSION).and_then(|rest| rest.first());
            let is_other = version
                .is_some_and(|digit| digit.is_ascii_digit() && *digit != MAGIC[MAGIC.len() - 2]);
            return Err(if is_other { Miss::OtherVersion } else { Miss::Damaged });
        };
        let (sum, rest) = rest.split_first_chunk().ok_or(Miss::Damaged)?;
        let (&build, contents) = rest.split_first_chunk().ok_or(Miss::Damaged)?;
        if checksum(id, Key(build), contents) != *sum {
            return Err(Miss::Damaged);
        }
        bytes.drain(..bytes.len() - contents.len());
        Ok(Entry { build: Key(build), contents: bytes })
    }

    pub(super) fn has(&self, id: Id) -> bool {
        self.file(id.key, id.kind.name()).exists()
    }

    /// Marks an entry as used, and says whether it may be there.
    pub(super) fn touch(&self, id: Id) -> bool {
        !trust::touch(&self.file(id.key, id.kind.name()))
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }

    /// Nothing is flushed: what a power cut leaves fails its checksum.
    pub(super) fn write(&self, id: Id, build: Key, contents: &[u8]) -> io::Result<()> {
        let bytes = [MAGIC, &checksum(id, build, contents), &build.0, contents].concat();
        let path = self.file(id.key, id.kind.name());
        let prefix = format!("{}.", &id.key.hex()[2..]);
        let must_prune = self.on_shelf(&path, |shelf| {
            let must_prune = self.add_to_ledger(bytes.len() as u64)?;
            let mut part = tempfile::Builder::new();
            trust::set_permissions(
                part.prefix(&prefix).rand_bytes(RANDOM_LETTERS).suffix(".part"),
                self.is_shared,
            );
            let mut part = part.tempfile_in(shelf)?;
            part.as_file_mut().write_all(&bytes)?;
            part.persist(&path)?;
            Ok(must_prune)
        })?;
        if must_prune { self.keep_to_limit() } else { Ok(()) }
    }

    /// The file whose lock says that an entry is being made.
    pub(super) fn open_lock(&self, id: Id) -> io::Result<(fs::File, PathBuf)> {
        let path = self.file(id.key, "lock");
        Ok((self.on_shelf(&path, |_| trust::for_writing(self.is_shared).open(&path))?, path))
    }

    /// Works in the folder of a file, which is made if it is not there, or has just been deleted.
    fn on_shelf<T>(&self, file: &Path, work: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let shelf = file.parent().unwrap_or(&self.entries);
        let attempt = || {
            self.check_trust()
                .map_err(|miss| io::Error::other(miss.to_string()))
                .and_then(|()| work(shelf))
        };
        let is_gone = |error: &io::Error| {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists)
        };
        let mut outcome = attempt();
        for _ in 0..5 {
            if outcome.as_ref().is_err_and(is_gone) {
                outcome = trust::make_folders(shelf, self.is_shared).and_then(|()| attempt());
            }
        }
        outcome
    }
}

/// It covers the name too, so that no entry can stand in for another.
fn checksum(id: Id, build: Key, contents: &[u8]) -> [u8; 32] {
    blake3::Hasher::new_keyed(&id.key.0)
        .update(&[id.kind as u8])
        .update(&build.0)
        .update(contents)
        .finalize()
        .into()
}
