//! The files that one build includes. Each is read once, so that the cache's check and the compiler see the same.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::front::opencl::Includes;

use super::Source;
use crate::cache::Key;

/// A path that was tried, and the hash of the file if there was one.
pub type Answer = (PathBuf, Option<Key>);

#[derive(Clone, Default)]
pub struct Files(BTreeMap<PathBuf, Option<Vec<u8>>>);

impl Files {
    fn get(&mut self, path: &Path) -> Option<&[u8]> {
        // A device or a pipe may never end.
        let read = || path.is_file().then(|| std::fs::read(path).ok()).flatten();
        self.0.entry(path.into()).or_insert_with(read).as_deref()
    }

    pub fn answers(&self) -> Vec<Answer> {
        self.0.iter().map(|(path, contents)| (path.clone(), contents.as_deref().map(Key::of_bytes))).collect()
    }

    /// The files as they are now, if they give the same answers.
    pub fn confirming(answers: &[Answer]) -> Option<Self> {
        let mut files = Self::default();
        answers.iter().all(|(path, answer)| files.get(path).map(Key::of_bytes) == *answer).then_some(files)
    }

    /// Adds the line of source to a diagnostic from after the front end.
    pub fn add_excerpt(&self, source: &Source, diagnostic: &mut Diagnostic) {
        let Some(location) = diagnostic.location.as_mut().filter(|location| location.excerpt.is_none()) else { return };
        let included = || self.0.get(Path::new(&location.file))?.as_deref();
        let Some(text) = (location.file == source.name).then_some(&*source.text).or_else(included) else { return };
        let text = String::from_utf8_lossy(text);
        let line = text.lines().nth((location.line as usize).wrapping_sub(1));
        location.excerpt = line.filter(|line| line.len() < 500 && !line.contains('\0')).map(Into::into);
    }
}

impl Includes for Files {
    fn read(&mut self, path: &Path) -> Option<Vec<u8>> {
        self.get(path).map(Into::into)
    }
}
