//! Hashes the compiler's source, for the cache's keys, and indexes CUDA's device library.

mod declarations;
mod library;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    // `cargo package` rewrites the manifest, and a command from a checkout must share its cache
    // with a packaged library.
    let original = Path::new("Cargo.toml.orig");
    hash(if original.exists() { original } else { Path::new("Cargo.toml") }, &mut hasher)?;
    println!("cargo::rerun-if-changed=Cargo.toml");
    for folder in ["build", "src"] {
        hash(Path::new(folder), &mut hasher)?;
        println!("cargo::rerun-if-changed={folder}");
    }
    println!("cargo::rustc-env=PETRARY_JIT_BUILD={}", hasher.finalize());

    let index = library::index(Path::new("src/front/c/cuda/library"))?;
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    fs::write(out.join("library.cuh"), index.text)?;
    fs::write(out.join("library.rs"), index.tables)
}

fn hash(path: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    if !path.is_dir() {
        hasher.update(blake3::hash(&fs::read(path)?).as_bytes());
        return Ok(());
    }
    let mut entries =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash(entry, hasher))
}
