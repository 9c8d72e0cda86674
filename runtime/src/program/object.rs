//! Objects: OpenCL C with its options and all that it includes. Joining their bytes links them.
//!
//! Users store them, so they hold source and no compiled code. One is [`MAGIC`], the 64-bit length
//! and the BLAKE3 hash of its contents, and the contents: an [`Object`] in `postcard`'s format.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use petrary_jit::front::opencl::includes::identity;
use petrary_jit::front::opencl::{self, Includes, SourceInput, Translation};
use petrary_jit::target::TargetSpec;
use serde::{Deserialize, Serialize};

use super::files::Files;
use super::{Compilation, Source};
use crate::error::{Error, Result, render};

const STEM: &[u8] = b"petrary object ";
const MAGIC: &[u8] = b"petrary object 1\n";

#[derive(Serialize, Deserialize)]
struct Object {
    name: String,
    text: Vec<u8>,
    options: String,
    includes: Included,
}

/// By the path that found each.
#[derive(Default, Serialize, Deserialize)]
struct Included(BTreeMap<String, Vec<u8>>);

impl Includes for Included {
    fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.get(&*path.to_string_lossy()).cloned())
    }
}

/// Looks among headers in memory and then on disk, and keeps what it finds.
struct Gatherer<'a> {
    headers: &'a [(&'a str, &'a [u8])],
    files: Files,
    found: Included,
}

impl Includes for Gatherer<'_> {
    fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let header =
            self.headers.iter().find(|(name, _)| identity(name.as_ref()) == identity(path));
        let contents = match header {
            Some((_, text)) => Some(text.to_vec()),
            None => self.files.reader().read(path)?,
        };
        if let Some(contents) = &contents {
            self.found.0.insert(path.to_string_lossy().into(), contents.clone());
        }
        Ok(contents)
    }
}

pub fn is_object(text: &[u8]) -> bool {
    text.starts_with(STEM)
}

fn encode(source: &Source, includes: Included) -> Vec<u8> {
    let name = source.name.clone();
    let options = source.options.clone();
    let contents =
        postcard::to_stdvec(&Object { name, text: source.text.to_vec(), options, includes });
    let contents = contents.expect("it is strings and bytes");
    [MAGIC, &(contents.len() as u64).to_le_bytes(), blake3::hash(&contents).as_bytes(), &contents]
        .concat()
}

fn decode(source: &Source) -> Result<Vec<Object>> {
    let next = |bytes: &mut &[u8]| {
        let (length, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (hash, rest) = rest.split_first_chunk::<32>()?;
        let (contents, rest) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        *bytes = rest;
        postcard::from_bytes(contents).ok().filter(|_| blake3::hash(contents) == *hash)
    };
    let mut rest = &*source.text;
    let mut objects = Vec::new();
    while !rest.is_empty() {
        let damaged = || {
            Error::invalid(format!(
                "{} is a damaged object, or one of a later release",
                source.name
            ))
        };
        let mut object: Object = next(&mut rest).ok_or_else(damaged)?;
        object.text = migrate_encoding(&object.text);
        for header in object.includes.0.values_mut() {
            *header = migrate_encoding(header);
        }
        objects.push(object);
    }
    Ok(objects)
}

/// Version 1 may hold text in encodings that the front end refuses, and the user may have no other
/// copy of it.
fn migrate_encoding(text: &[u8]) -> Vec<u8> {
    match text {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => text.to_vec(),
        // UTF-16 gets the byte-order mark that it lacks.
        [1..=127, 0, 1..=127, 0, ..] => [&[0xff, 0xfe], text].concat(),
        [0, 1..=127, 0, 1..=127, ..] => [&[0xfe, 0xff], text].concat(),
        // A byte that is not UTF-8 could only stand in a comment or a literal, where its octal
        // escape means the same.
        _ => {
            let mut escaped = Vec::with_capacity(text.len());
            for chunk in text.utf8_chunks() {
                escaped.extend(chunk.valid().bytes());
                for byte in chunk.invalid() {
                    escaped.extend(format!("\\{byte:o}").bytes());
                }
            }
            escaped
        }
    }
}

fn inputs(objects: &mut [Object]) -> Vec<SourceInput<'_>> {
    let all = objects.iter_mut();
    all.map(|Object { name, text, options, includes }| SourceInput {
        name,
        source: text,
        options,
        includes,
    })
    .collect()
}

pub fn translate(source: &Source, target: &TargetSpec) -> Result<Translation> {
    opencl::translate_linked(&mut inputs(&mut decode(source)?), target)
        .map_err(|all| Error::build(&all))
}

/// For a source that was built from these files.
pub fn of_built<'a>(source: &Source, files: impl Iterator<Item = (&'a Path, &'a [u8])>) -> Vec<u8> {
    if is_object(&source.text) {
        return source.text.to_vec();
    }
    encode(
        source,
        Included(files.map(|(path, text)| (path.to_string_lossy().into(), text.into())).collect()),
    )
}

pub fn of_source(
    source: &Source,
    target: &TargetSpec,
    headers: &[(&str, &[u8])],
) -> Result<Compilation> {
    let (warnings, code) = if is_object(&source.text) {
        (opencl::check(&mut inputs(&mut decode(source)?), target), source.text.to_vec())
    } else {
        let mut source = source.clone();
        if !headers.is_empty() {
            // So that `<name>` finds them too, and before any folder.
            source.options.insert_str(0, "-I '' ");
        }
        let mut includes =
            Gatherer { headers, files: source.files.clone(), found: Included::default() };
        let Source { name, text, options, .. } = &source;
        let warnings = opencl::check(
            &mut [SourceInput { name, source: text, options, includes: &mut includes }],
            target,
        );
        (warnings, encode(&source, includes.found))
    };
    Ok(Compilation { code, warnings: render(&warnings.map_err(|all| Error::build(&all))?) })
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use super::*;
    use crate::Device;

    #[test]
    fn an_object_of_version_1_opens_in_every_encoding_that_it_could_hold() -> Result<()> {
        let text = "#include \"n.h\"\nkernel void k(global uchar *x) { x[0] = \"\u{e9}7\"[0]; x[1] = N; \
             } // \u{e9}";
        let header = "#define N \"\u{fc}7\"[1]";
        let latin_1: fn(&str) -> Vec<u8> =
            |text| text.chars().map(|character| character as u8).collect();
        let little_endian: fn(&str) -> Vec<u8> =
            |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big_endian: fn(&str) -> Vec<u8> =
            |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let device = Device::open("cpu")?;
        let queue = device.queue()?;
        // The literals of UTF-16 source hold UTF-8.
        for (save, expected) in
            [(latin_1, [0xe9, b'7']), (little_endian, [0xc3, 0xbc]), (big_endian, [0xc3, 0xbc])]
        {
            let includes = Included(BTreeMap::from([("n.h".into(), save(header))]));
            let object = encode(&Source::new("k.cl", save(text)), includes);
            let kernel = device.build(&Source::new("k.o", object))?.kernel("k")?;
            let out = device.zeros::<u8>(2)?;
            // SAFETY: the kernel writes two bytes.
            unsafe { queue.launch(1, &kernel, &[&out]) }?;
            assert_eq!(queue.read(&out)?, expected);
        }
        Ok(())
    }
}
