//! Bundles: a cache folder exported to one file. Users keep bundles, so every version must stay
//! readable.
//!
//! A bundle is the line `petrary bundle 1`, the entries, and a BLAKE3 hash of everything before it.
//! An entry is one byte for its [`EntryKind`], 32 for its key, 32 for the compiler's build, 8 for
//! its length (little-endian), and its contents. A source's contents are a [`Recipe`] in JSON.
//! Other contents mean nothing to another build. A bundle holds no file names for its entries.

use std::collections::HashSet;
use std::fs;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use super::folder::{CacheEntry, Folder};
use super::key::{self, EntryId, EntryKind, Key};
use super::recipe::Recipe;
use super::upkeep::Amount;
use crate::error::{Error, Result};
use crate::part_file::part_file;

const MAGIC: &str = "petrary bundle ";
const VERSION: u32 = 1;

/// The result of [`Folder::import`].
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Imported {
    /// All the entries that were imported.
    pub entries: Amount,
    /// The number of entries from another build of the compiler. To compile them with this build,
    /// give the bundle to a [`Warmup`](crate::cache::Warmup).
    pub of_other_builds: u64,
}

struct BundleRecord<'a> {
    id: EntryId,
    build: Key,
    contents: &'a [u8],
}

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC.as_bytes())
}

impl Folder {
    /// Exports the folder's intact entries to a bundle, with the sources that they were compiled
    /// from. An existing file is replaced only if it is a bundle, and then atomically.
    pub fn export(&self, file: impl AsRef<Path>) -> Result<Amount> {
        let file = file.as_ref();
        let ids = self.ids()?;
        let mut amount = Amount::default();
        let entries = ids.into_iter().filter_map(|(id, _)| Some((id, self.read(id).ok()?)));
        let entries = entries.inspect(|(_, entry)| amount.add(entry.contents.len() as u64));
        save(file, entries).map_err(|error| Error::file("write", file, &error))?;
        Ok(amount)
    }

    /// Imports a bundle's entries, unless any part of it is damaged. Entries hold machine code, so
    /// trust a bundle as you would a program.
    pub fn import(&self, file: impl AsRef<Path>) -> Result<Imported> {
        let file = file.as_ref();
        let bytes = fs::read(file).map_err(|error| Error::file("read", file, &error))?;
        let mut imported = Imported::default();
        for BundleRecord { id, build, contents } in records(file, &bytes)? {
            self.write(id, build, contents).map_err(self.failed("write"))?;
            imported.entries.add(contents.len() as u64);
            imported.of_other_builds += u64::from(build != *key::BUILD);
        }
        Ok(imported)
    }
}

/// Returns the sources that a bundle's code was compiled from, each once.
pub fn recipes(file: &Path, bytes: &[u8]) -> Result<Vec<Recipe>> {
    let mut seen = HashSet::new();
    let mut recipes = Vec::new();
    for BundleRecord { id, contents, .. } in records(file, bytes)? {
        if id.kind != EntryKind::Source {
            continue;
        }
        let is_new = seen.insert(contents);
        if is_new {
            recipes.push(serde_json::from_slice(contents).map_err(|_| damaged(file))?);
        }
    }
    Ok(recipes)
}

fn save(file: &Path, entries: impl Iterator<Item = (EntryId, CacheEntry)>) -> io::Result<()> {
    let old = fs::metadata(file).ok();
    // Renaming would replace a device or a pipe.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&fs::File::create(file)?, entries);
    }
    let file = if old.is_some() { fs::canonicalize(file)? } else { std::path::absolute(file)? };
    if old.is_some() {
        let mut start = Vec::new();
        fs::File::open(&file)?.take(MAGIC.len() as u64).read_to_end(&mut start)?;
        if !start.is_empty() && !is_bundle(&start) {
            return Err(io::Error::other("it is there already, and is no bundle"));
        }
    }
    let part = part_file(file.parent().unwrap_or(&file))?;
    if let Some(old) = old {
        part.as_file().set_permissions(old.permissions())?;
    }
    write(part.as_file(), entries)?;
    part.as_file().sync_all()?;
    part.persist(&file)?;
    Ok(())
}

fn write(file: &fs::File, entries: impl Iterator<Item = (EntryId, CacheEntry)>) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    let mut hasher = blake3::Hasher::new();
    let mut put = |bytes: &[u8]| {
        hasher.update(bytes);
        file.write_all(bytes)
    };
    put(format!("{MAGIC}{VERSION}\n").as_bytes())?;
    for (id, CacheEntry { build, contents }) in entries {
        let length = (contents.len() as u64).to_le_bytes();
        for field in [&[id.kind as u8][..], &id.key.0, &build.0, &length, &contents] {
            put(field)?;
        }
    }
    file.write_all(hasher.finalize().as_bytes())?;
    file.flush()
}

fn damaged(file: &Path) -> Error {
    Error::invalid(format!(
        "the bundle {} is damaged, and nothing was taken from it",
        file.display()
    ))
}

/// Checks a bundle's version and hash, and returns its entries.
fn records<'a>(file: &Path, bytes: &'a [u8]) -> Result<Vec<BundleRecord<'a>>> {
    let name = file.display();
    let Some(rest) = bytes.strip_prefix(MAGIC.as_bytes()) else {
        return Err(Error::invalid(format!(
            "{name} is no bundle; `petrary cache export` makes one"
        )));
    };
    let version = rest.split(|&byte| byte == b'\n').next().unwrap_or_default();
    match str::from_utf8(version).ok().and_then(|version| version.parse().ok()) {
        Some(VERSION) => {}
        Some(other) => {
            return Err(Error::later_version(&format!("the bundle {name}"), other.into(), VERSION));
        }
        None => return Err(damaged(file)),
    }
    let all = || {
        let (covered, _) =
            bytes.split_last_chunk().filter(|(covered, sum)| blake3::hash(covered) == **sum)?;
        let mut rest = covered.get(MAGIC.len() + version.len() + 1..)?;
        let mut records = Vec::new();
        while let Some(&number) = rest.split_off_first() {
            let kind = EntryKind::ALL.into_iter().find(|&kind| kind as u8 == number)?;
            let [key, build] = [take(&mut rest)?, take(&mut rest)?].map(Key);
            let length = u64::from_le_bytes(take(&mut rest)?);
            records.push(BundleRecord {
                id: EntryId { kind, key },
                build,
                contents: rest.split_off(..length as usize)?,
            });
        }
        Some(records)
    };
    all().ok_or_else(|| damaged(file))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
