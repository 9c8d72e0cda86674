//! A cache folder in one file. Users keep these, so every version must go on being read.
//!
//! A bundle is the line `petrary bundle 1`, the entries, and a BLAKE3 hash of all before it. An
//! entry is a byte for its [`Kind`], 32 for its key, 32 for the compiler's build, 8 for its length
//! with the lowest first, and its contents. Those of a source are a [`Recipe`] in JSON; the others
//! mean nothing to another build. No name is among all this.

use std::collections::HashSet;
use std::fs;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use super::folder::Entry;
use super::{Amount, Folder, Id, Key, Kind, Recipe, key};
use crate::error::{Error, Result};

const MAGIC: &str = "petrary bundle ";
const VERSION: u32 = 1;

/// What [`Folder::import`] took in.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Imported {
    /// All entries.
    pub entries: Amount,
    /// How many are from another build of the compiler. To compile them with this one, give the
    /// bundle to a [`Warmup`](super::Warmup).
    pub of_other_builds: u64,
}

struct Record<'a> {
    id: Id,
    build: Key,
    contents: &'a [u8],
}

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC.as_bytes())
}

impl Folder {
    /// Writes its whole entries to one file, with the sources that they were compiled from. Only
    /// another bundle is replaced, and that whole or not at all.
    pub fn export(&self, file: impl AsRef<Path>) -> Result<Amount> {
        let file = file.as_ref();
        let ids = self.ids()?;
        let mut amount = Amount::default();
        let entries = ids.into_iter().filter_map(|(id, _)| Some((id, self.read(id).ok()?)));
        let entries = entries.inspect(|(_, entry)| amount.add(entry.contents.len() as u64));
        save(file, entries).map_err(|error| Error::file("write", file, &error))?;
        Ok(amount)
    }

    /// Adds a bundle's entries, unless any of it is damaged. They hold machine code, so trust it as
    /// you would a program.
    pub fn import(&self, file: impl AsRef<Path>) -> Result<Imported> {
        let file = file.as_ref();
        let bytes = fs::read(file).map_err(|error| Error::file("read", file, &error))?;
        let mut imported = Imported::default();
        for Record { id, build, contents } in records(file, &bytes)? {
            self.write(id, build, contents).map_err(self.failed("write"))?;
            imported.entries.add(contents.len() as u64);
            imported.of_other_builds += u64::from(build != *key::BUILD);
        }
        Ok(imported)
    }
}

/// What a bundle's code was compiled from.
pub fn recipes(file: &Path, bytes: &[u8]) -> Result<Vec<Recipe>> {
    let mut seen = HashSet::new();
    let sources = records(file, bytes)?.into_iter().filter(|record| record.id.kind == Kind::Source);
    let read =
        |record: Record<'_>| serde_json::from_slice(record.contents).map_err(|_| damaged(file));
    sources.filter(|record| seen.insert(record.contents)).map(read).collect()
}

fn save(file: &Path, entries: impl Iterator<Item = (Id, Entry)>) -> io::Result<()> {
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
    let part = crate::part_file(file.parent().unwrap_or(&file))?;
    old.map_or(Ok(()), |old| part.as_file().set_permissions(old.permissions()))?;
    write(part.as_file(), entries)?;
    part.as_file().sync_all()?;
    part.persist(&file)?;
    Ok(())
}

fn write(file: &fs::File, entries: impl Iterator<Item = (Id, Entry)>) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    let mut hasher = blake3::Hasher::new();
    let mut put = |bytes: &[u8]| {
        hasher.update(bytes);
        file.write_all(bytes)
    };
    put(format!("{MAGIC}{VERSION}\n").as_bytes())?;
    for (id, Entry { build, contents }) in entries {
        let length = (contents.len() as u64).to_le_bytes();
        [&[id.kind as u8][..], &id.key.0, &build.0, &length, &contents]
            .into_iter()
            .try_for_each(&mut put)?;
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

fn records<'a>(file: &Path, bytes: &'a [u8]) -> Result<Vec<Record<'a>>> {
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
            let kind = Kind::ALL.into_iter().find(|&kind| kind as u8 == number)?;
            let [key, build] = [take(&mut rest)?, take(&mut rest)?].map(Key);
            let length = u64::from_le_bytes(take(&mut rest)?);
            records.push(Record {
                id: Id { kind, key },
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
