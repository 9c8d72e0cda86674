//! The cache folder: one checksummed file for each entry, renamed into place.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::{fs, path};

use super::Key;

/// Starts every entry. The checksum of the key and the contents follows, and then the contents.
const MAGIC: &[u8] = b"petrary cache 1\n";

pub struct Disk {
    folder: PathBuf,
    writes: bool,
    warning: Once,
}

impl Disk {
    pub fn new(folder: &Path, writes: bool) -> Self {
        // The program may change its working folder later.
        let folder = path::absolute(folder).unwrap_or_else(|_| folder.into());
        Self { folder, writes, warning: Once::new() }
    }

    pub fn writes(&self) -> bool {
        self.writes
    }

    pub fn read(&self, key: Key) -> Option<Vec<u8>> {
        let file = fs::read(self.path(key)).ok()?;
        let (sum, contents) = file.strip_prefix(MAGIC)?.split_first_chunk()?;
        (checksum(key, contents) == *sum).then(|| contents.to_vec())
    }

    pub fn write(&self, key: Key, contents: &[u8]) {
        if self.writes
            && let Err(error) = self.try_write(key, contents)
        {
            let folder = self.folder.display();
            self.warning.call_once(|| _ = writeln!(io::stderr(), "warning: cannot write the cache {folder}: {error}"));
        }
    }

    fn try_write(&self, key: Key, contents: &[u8]) -> io::Result<()> {
        let path = self.path(key);
        let shelf = path.parent().unwrap_or(&self.folder);
        let mut folders = fs::DirBuilder::new();
        // Entries hold machine code, so nobody else may put any there.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(shelf)?;
        let mut file = tempfile::NamedTempFile::new_in(shelf)?;
        file.write_all(&[MAGIC, &checksum(key, contents), contents].concat())?;
        file.persist(path)?;
        Ok(())
    }

    fn path(&self, key: Key) -> PathBuf {
        let name = blake3::Hash::from(key.0).to_hex();
        self.folder.join("v1").join(&name[..2]).join(&name[2..])
    }
}

fn checksum(key: Key, contents: &[u8]) -> [u8; 32] {
    blake3::keyed_hash(&key.0, contents).into()
}
