//! The search for included files. The rules are public, so that a cache can look for the same files
//! without parsing.

use std::io;
use std::path::{Component, Path, PathBuf};

/// The file system, as the preprocessor sees it.
pub trait Includes {
    /// Returns the contents of a file, or `None` if there is no such file. An error ends the
    /// search, since going on could find the wrong file.
    fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>>;

    /// Called before the [`candidates`] for a name are tried.
    fn note_search(&mut self, _name: &str, _beside: Option<&Path>) {}

    /// Called when a file's name becomes part of the program, through `__FILE__` or line
    /// information.
    fn note_name_use(&mut self) {}
}

/// A file system with no files, for source that includes nothing.
pub struct NoFiles;

impl Includes for NoFiles {
    fn read(&mut self, _: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

/// Returns the paths to try, in order: next to the including file `beside` if the name was quoted,
/// then in each `-I` folder.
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

/// Returns the path without `.` and `..` components, which identifies the file for `#pragma once`.
pub fn identity(file: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for component in file.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => {
                path.pop();
            }
            _ => path.push(component),
        }
    }
    path
}
