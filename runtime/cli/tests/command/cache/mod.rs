//! The disk cache, from one process to the next.

mod bounds;
mod bundles;
#[cfg(unix)]
mod harm;
mod manifests;
mod recordings;
#[cfg(unix)]
mod sharing;
mod staleness;
mod warming;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Folder, Outcome};

const KERNEL: &str =
    "#include \"value.h\"\n#warning mind this\nkernel void k() { printf(\"%d\", VALUE); }";
const RUN: &str = "petrary run src/k.cl -I lib --global 1";
const WARM: &str = "petrary warm src/k.cl -I lib";

/// The size of an entry's header: its first line, its checksum and the compiler's build hash.
const HEADER_BYTES: usize = 16 + 32 + 32;

fn project() -> Folder {
    Folder::with(&[("src/k.cl", KERNEL), ("lib/value.h", "#ifndef VALUE\n#define VALUE 1\n#endif")])
}

/// Returns a folder with a copy of the files that every release must open.
fn with_samples() -> Folder {
    let folder = Folder::with(&[]);
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    for file in files_under(&samples) {
        folder.write(
            file.strip_prefix(&samples).unwrap().to_str().unwrap(),
            fs::read(&file).unwrap(),
        );
    }
    folder
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let items = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    items.filter(|item| item.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

/// Changes an entry's contents, and updates its checksum to match.
fn forge(entry: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(entry).unwrap();
    let mut contents = bytes.split_off(HEADER_BYTES);
    change(&mut contents);
    let hex = [entry.parent().unwrap().file_name(), entry.file_stem()]
        .map(|part| part.unwrap().to_str().unwrap());
    let kinds = ["outline", "code", "binary", "source"];
    let kind = kinds.iter().position(|kind| entry.extension().unwrap() == *kind).unwrap() as u8 + 1;
    let key = blake3::Hash::from_hex(hex.concat()).unwrap();
    let sum = blake3::keyed_hash(key.as_bytes(), &[&[kind], &bytes[48..], &contents].concat());
    bytes[16..48].copy_from_slice(sum.as_bytes());
    fs::write(entry, [bytes, contents].concat()).unwrap();
}

impl Outcome {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:#?}"))
    }

    /// Returns the text that the kernel printed.
    #[track_caller]
    fn result(&self) -> &str {
        assert_eq!(self.status, Some(0), "{self:#?}");
        &self.stdout
    }
}

impl Folder {
    /// Returns the files in `cache` whose names have this ending.
    fn entries(&self, ending: &str) -> Vec<PathBuf> {
        let mut files = files_under(&self.path("cache"));
        files.retain(|file| file.extension().is_some_and(|own| own == ending));
        files
    }

    /// Runs a warm-up, and returns its counts of parsed sources, built kernels and cached kernels.
    #[track_caller]
    fn warm(&self, line: &str) -> [u64; 3] {
        let outcome = self.run(&format!("{line} --json"));
        assert_eq!(outcome.status, Some(0), "{outcome:#?}");
        ["parsed", "built", "cached"].map(|count| outcome.json()[count].as_u64().unwrap())
    }
}
