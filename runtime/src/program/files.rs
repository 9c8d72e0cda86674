//! The files that one build includes. Each is read once, so that the cache's check and the compiler
//! see the same.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::front::opencl::includes::{self, Includes};
use serde::{Deserialize, Serialize};

use super::Source;
use crate::cache::{Key, Miss};

/// Each path that was tried, and what was there.
#[derive(Clone, Default)]
pub struct Files(pub(super) BTreeMap<PathBuf, Option<Arc<[u8]>>>);

/// Serves the front end, and notes what it looks for.
pub struct Reader<'a> {
    files: &'a mut Files,
    /// Each name, and the file beside which it was looked for.
    searches: IndexSet<(String, Option<PathBuf>)>,
    uses_names: bool,
}

/// What a build looked for and found, with no path in it. A build in which the same searches find
/// the same contents gives the same program, wherever its files are.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trail {
    searches: Vec<Search>,
    /// Whether the program holds the files' names.
    uses_names: bool,
    /// The source's name, and then that of what each search found; for messages.
    pub names: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Search {
    name: String,
    /// An index into [`Trail::names`].
    beside: Option<usize>,
    found: Option<Found>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Found {
    contents: Key,
    /// The first of the names that is the same path, and the first that `#pragma once` takes for
    /// the same file.
    same_as: [usize; 2],
}

/// Makes the front end's searches again.
struct Seeker<'a> {
    files: &'a mut Files,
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
        // A device or a pipe may never end.
        Ok(_) => Err(io::Error::other("it is no regular file")),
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

impl Files {
    fn get(&mut self, path: &Path) -> io::Result<Option<&[u8]>> {
        if !self.0.contains_key(path) {
            self.0.insert(path.into(), read_if_there(path)?.map(Into::into));
        }
        Ok(self.0[path].as_deref())
    }

    pub fn found(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.0.iter().filter_map(|(path, contents)| Some((path.as_path(), contents.as_deref()?)))
    }

    pub fn reader(&mut self) -> Reader<'_> {
        Reader { files: self, searches: IndexSet::new(), uses_names: false }
    }

    /// Adds the line of source to a diagnostic from after the front end.
    pub fn add_excerpt(&self, source: &Source, diagnostic: &mut Diagnostic) {
        let Some(location) =
            diagnostic.location.as_mut().filter(|location| location.excerpt.is_none())
        else {
            return;
        };
        let included = || self.0.get(Path::new(&location.file))?.as_deref();
        let Some(text) = (location.file == source.name).then_some(&*source.text).or_else(included)
        else {
            return;
        };
        let text = String::from_utf8_lossy(text);
        let line = text.lines().nth((location.line as usize).wrapping_sub(1));
        location.excerpt =
            line.filter(|line| line.len() < 500 && !line.contains('\0')).map(Into::into);
    }
}

impl Includes for Reader<'_> {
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

impl Reader<'_> {
    pub fn trail(self, source: &str, folders: &[PathBuf]) -> Trail {
        let mut seeker = Seeker::new(self.files, source, folders);
        let search = |(name, beside): (String, Option<PathBuf>)| {
            // An including file is the source, or was found by an earlier search.
            let beside = beside.map(|file| seeker.paths[&file]);
            Search { found: seeker.seek(&name, beside), name, beside }
        };
        let searches = self.searches.into_iter().map(search).collect();
        Trail { searches, uses_names: self.uses_names, names: seeker.names }
    }
}

impl Trail {
    /// The names as they are now, if all else is as it was.
    pub fn follow(
        &self,
        files: &mut Files,
        source: &str,
        folders: &[PathBuf],
    ) -> Result<Vec<String>, Miss> {
        let mut seeker = Seeker::new(files, source, folders);
        match self
            .searches
            .iter()
            .find(|search| seeker.seek(&search.name, search.beside) != search.found)
        {
            Some(search) => Err(Miss::IncludeChanged(search.name.clone())),
            None if self.uses_names && seeker.names != self.names => Err(Miss::Moved),
            None => Ok(seeker.names),
        }
    }

    /// It is the same for trails that follow each other.
    pub fn key(&self) -> Key {
        Key::of(&(&self.searches, self.uses_names.then_some(&self.names)))
    }
}

impl<'a> Seeker<'a> {
    fn new(files: &'a mut Files, source: &str, folders: &'a [PathBuf]) -> Self {
        let [paths, identities] =
            [source.into(), includes::identity(source.as_ref())].map(|path| [(path, 0)].into());
        Self { files, folders, names: vec![source.into()], paths, identities }
    }

    fn seek(&mut self, name: &str, beside: Option<usize>) -> Option<Found> {
        let candidates = includes::candidates(
            name,
            beside.map(|index| self.names[index].as_ref()),
            self.folders,
        );
        let found = candidates.into_iter().find_map(|path| match self.files.get(&path) {
            Ok(contents) => Some((Key::of_bytes(contents?), path)),
            // No earlier build has found this, so the front end runs, and reports the error.
            Err(_) => Some((Key::of(&("unreadable", &path)), path)),
        });
        let index = self.names.len();
        self.names.push(
            found.as_ref().map(|(_, path)| path.to_string_lossy().into()).unwrap_or_default(),
        );
        let (contents, path) = found?;
        let identity = *self.identities.entry(includes::identity(&path)).or_insert(index);
        Some(Found { contents, same_as: [*self.paths.entry(path).or_insert(index), identity] })
    }
}
