//! Temporary files, in which an output is written before it is renamed into place.
//!
//! A process that is killed cannot delete its temporary file. So each file is locked while it is
//! written, and the next writer to that folder deletes the files that are not locked.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

const PREFIX: &str = ".petrary-";
const SUFFIX: &str = ".part";
const RANDOM_LETTERS: usize = 8;

/// Creates a temporary file in a folder. The file has the permissions of any new file, and is
/// deleted when dropped.
pub fn part_file(folder: &Path) -> io::Result<NamedTempFile> {
    delete_abandoned(folder);
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_LETTERS).suffix(SUFFIX);
    loop {
        let part = builder.make_in(folder, |path| File::create_new(path))?;
        // Another process may have judged the file abandoned before this lock was taken. On a file
        // system without locks, no file is deleted.
        let is_being_deleted = matches!(part.as_file().try_lock(), Err(TryLockError::WouldBlock));
        if !is_being_deleted && part.path().try_exists()? {
            return Ok(part);
        }
    }
}

/// Deletes the folder's unlocked temporary files. Errors are ignored, because a leftover file does
/// no harm to the output.
fn delete_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX));
        let is_part_file = random.is_some_and(|random| random.len() == RANDOM_LETTERS)
            && entry.file_type().is_ok_and(|kind| kind.is_file());
        if !is_part_file {
            continue;
        }
        let Ok(file) = File::options().write(true).open(entry.path()) else { continue };
        let is_abandoned = file.try_lock().is_ok();
        if is_abandoned {
            _ = fs::remove_file(entry.path());
        }
    }
}
