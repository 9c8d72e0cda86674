//! The files that one build includes. Each is read once, so that the cache's check and the compiler
//! see the same contents.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::front::c::includes::{self, Includes};
use serde::{Deserialize, Serialize};

use super::source::{Source, SourceKind};
use crate::cache_store::{CacheMiss, Key};
use crate::error::Result;

/// The contents of each path that a build tried, or `None` if there was no file.
#[derive(Clone, Default)]
pub struct IncludedFiles(pub(super) BTreeMap<PathBuf, Option<Arc<[u8]>>>);

/// Reads includes for the front end, and records each search.
pub struct IncludeReader<'a> {
    files: &'a mut IncludedFiles,
    /// Each name that was searched for, with the file beside which the search began.
    searches: IndexSet<(String, Option<PathBuf>)>,
    uses_names: bool,
}

/// The includes that a build searched for, and the hashes of what it found. A build whose searches
/// find the same contents gives the same program, wherever its files are.
#[derive(Clone, Serialize, Deserialize)]
pub struct IncludeTrace {
    searches: Vec<IncludeSearch>,
    /// Whether the files' names are compiled into the program.
    uses_names: bool,
    /// The source's name, and then the path that each search found, for diagnostics.
    pub names: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct IncludeSearch {
    name: String,
    /// The including file, as an index into [`IncludeTrace::names`].
    beside: Option<usize>,
    found: Option<FoundInclude>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct FoundInclude {
    contents: Key,
    /// Two indices into the names: the first with the same path, and the first that `#pragma once`
    /// regards as the same file.
    same_as: [usize; 2],
}

/// Repeats the front end's include searches.
struct IncludeResolver<'a> {
    files: &'a mut IncludedFiles,
    folders: &'a [PathBuf],
    names: Vec<String>,
    paths: HashMap<PathBuf, usize>,
    identities: HashMap<PathBuf, usize>,
}

fn read_if_there(path: &Path) -> io::Result<Option<Vec<u8>>> {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    match std::fs::metadata(path) {
        Ok(found) if found.is_file() => std::fs::read(path).map(Some),
        Ok(found) if found.is_dir() => Ok(None),
        // Reading a device or a pipe may never end.
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(error)
            if matches!(
                error.kind(),
                NotFound | NotADirectory | InvalidFilename | InvalidInput
            ) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

impl IncludedFiles {
    fn get(&mut self, path: &Path) -> io::Result<Option<&[u8]>> {
        if !self.0.contains_key(path) {
            self.0.insert(path.into(), read_if_there(path)?.map(Into::into));
        }
        Ok(self.0[path].as_deref())
    }

    pub fn found(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.0.iter().filter_map(|(path, contents)| Some((path.as_path(), contents.as_deref()?)))
    }

    pub fn reader(&mut self) -> IncludeReader<'_> {
        IncludeReader { files: self, searches: IndexSet::new(), uses_names: false }
    }

    /// Adds the source line to a diagnostic from a stage after the front end.
    pub fn add_excerpt(&self, source: &Source, diagnostic: &mut Diagnostic) {
        let Some(location) = &mut diagnostic.location else { return };
        if location.excerpt.is_some() || matches!(source.kind, SourceKind::SpirV(_)) {
            return;
        }
        let text = if location.file == source.name {
            &source.text
        } else if let Some(Some(included)) = self.0.get(Path::new(&location.file)) {
            included
        } else {
            return;
        };
        let text = String::from_utf8_lossy(text);
        let line = text.lines().nth((location.line as usize).wrapping_sub(1));
        location.excerpt =
            line.filter(|line| line.len() < 500 && !line.contains('\0')).map(Into::into);
    }
}

impl Includes for IncludeReader<'_> {
    fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(self.files.get(path)?.map(Into::into))
    }

    fn note_search(&mut self, name: &str, beside: Option<&Path>) {
        self.searches.insert((name.into(), beside.map(Into::into)));
    }

    fn note_name_use(&mut self) {
        self.uses_names = true;
    }
}

impl IncludeReader<'_> {
    pub fn trace(self, source: &str, folders: &[PathBuf]) -> IncludeTrace {
        let mut resolver = IncludeResolver::new(self.files, source, folders);
        let mut searches = Vec::new();
        for (name, beside) in self.searches {
            // An including file is the source, or was found by an earlier search.
            let beside = beside.map(|file| resolver.paths[&file]);
            let found = resolver.resolve(&name, beside);
            searches.push(IncludeSearch { name, beside, found });
        }
        IncludeTrace { searches, uses_names: self.uses_names, names: resolver.names }
    }
}

impl IncludeTrace {
    /// Repeats the searches. Returns the files' current names if nothing else has changed, and
    /// otherwise the reason for the cache miss.
    pub fn revalidate(
        &self,
        files: &mut IncludedFiles,
        source: &str,
        folders: &[PathBuf],
    ) -> Result<Vec<String>, CacheMiss> {
        let mut resolver = IncludeResolver::new(files, source, folders);
        for search in &self.searches {
            let found = resolver.resolve(&search.name, search.beside);
            if found != search.found {
                return Err(CacheMiss::IncludeChanged(search.name.clone()));
            }
        }
        if self.uses_names && resolver.names != self.names {
            return Err(CacheMiss::Moved);
        }
        Ok(resolver.names)
    }

    /// Returns a hash that is the same for all traces that give the same program.
    pub fn key(&self) -> Key {
        Key::of(&(&self.searches, self.uses_names.then_some(&self.names)))
    }
}

impl<'a> IncludeResolver<'a> {
    fn new(files: &'a mut IncludedFiles, source: &str, folders: &'a [PathBuf]) -> Self {
        let [paths, identities] =
            [source.into(), includes::identity(source.as_ref())].map(|path| [(path, 0)].into());
        Self { files, folders, names: vec![source.into()], paths, identities }
    }

    fn resolve(&mut self, name: &str, beside: Option<usize>) -> Option<FoundInclude> {
        let candidates = includes::candidates(
            name,
            beside.map(|index| self.names[index].as_ref()),
            self.folders,
        );
        let found = candidates.into_iter().find_map(|path| match self.files.get(&path) {
            Ok(contents) => Some((Key::of_bytes(contents?), path)),
            // No earlier build can have this hash, so the front end runs and reports the error.
            Err(_) => Some((Key::of(&("unreadable", &path)), path)),
        });
        let index = self.names.len();
        self.names.push(
            found.as_ref().map(|(_, path)| path.to_string_lossy().into()).unwrap_or_default(),
        );
        let (contents, path) = found?;
        let identity = *self.identities.entry(includes::identity(&path)).or_insert(index);
        Some(FoundInclude {
            contents,
            same_as: [*self.paths.entry(path).or_insert(index), identity],
        })
    }
}
