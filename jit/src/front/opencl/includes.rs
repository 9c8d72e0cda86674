//! Where included files come from. The rules are public, so that a cache can look for the same
//! files without parsing.

use std::io;
use std::path::{Component, Path, PathBuf};

pub trait Includes {
    /// The contents of a file, or `None` if there is no such file. An error ends the search, since
    /// going on could find another file than the one that is meant.
    fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>>;

    /// Hears that the [`candidates`] for this name are about to be tried.
    fn note_search(&mut self, _name: &str, _beside: Option<&Path>) {}

    /// Hears that a file's name has become part of the program, through `__FILE__` or line
    /// information.
    fn note_name_use(&mut self) {}
}

/// For source that includes nothing.
pub struct NoFiles;

impl Includes for NoFiles {
    fn read(&mut self, _: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

/// The paths to try, in order: `beside` the including file if the name was quoted, then in each
/// `-I` folder.
pub fn candidates(name: &str, beside: Option<&Path>, folders: &[PathBuf]) -> Vec<PathBuf> {
    if Path::new(name).is_absolute() {
        return vec![name.into()];
    }
    let beside = beside.map(|file| file.parent().unwrap_or(Path::new("")));
    beside
        .into_iter()
        .chain(folders.iter().map(PathBuf::as_path))
        .map(|folder| folder.join(name))
        .collect()
}

/// A file's path without detours, by which `#pragma once` knows it.
pub fn identity(file: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for component in file.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => _ = path.pop(),
            _ => path.push(component),
        }
    }
    path
}
