//! Objects: OpenCL C with its build options and all the files that it includes, or OpenCL's SPIR-V
//! with its options. Concatenating objects links them.
//!
//! Users store objects, so they hold source and no compiled code. An object is [`MAGIC`], the
//! 64-bit length and the BLAKE3 hash of its contents, and then the contents: an [`SourceObject`] in
//! `postcard`'s format.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::front::c::includes::identity;
use petrary_jit::front::c::{self, Includes, SourceInput, Translation};
use petrary_jit::front::spirv::{self, Flavour, SpirvInput};
use petrary_target::TargetSpec;
use serde::{Deserialize, Serialize};

use super::files::IncludedFiles;
use super::source::{Compilation, Source, SourceKind};
use crate::error::{Error, Result, render};

const STEM: &[u8] = b"petrary object ";
const MAGIC: &[u8] = b"petrary object 1\n";

#[derive(Serialize, Deserialize)]
struct SourceObject {
    name: String,
    text: Vec<u8>,
    options: String,
    includes: EmbeddedIncludes,
}

/// The contents of the included files, by the path under which each was found.
#[derive(Default, Serialize, Deserialize)]
struct EmbeddedIncludes(BTreeMap<String, Vec<u8>>);

impl Includes for EmbeddedIncludes {
    fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.get(&*path.to_string_lossy()).cloned())
    }
}

/// Looks for includes among headers in memory and then on disk, and keeps a copy of each.
struct IncludeCollector<'a> {
    headers: &'a [(&'a str, &'a [u8])],
    files: IncludedFiles,
    found: EmbeddedIncludes,
}

impl Includes for IncludeCollector<'_> {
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

fn encode(source: &Source, includes: EmbeddedIncludes) -> Vec<u8> {
    let name = source.name.clone();
    let options = source.options.clone();
    let contents =
        postcard::to_stdvec(&SourceObject { name, text: source.text.to_vec(), options, includes });
    let contents = contents.expect("it is strings and bytes");
    [MAGIC, &(contents.len() as u64).to_le_bytes(), blake3::hash(&contents).as_bytes(), &contents]
        .concat()
}

fn decode(source: &Source) -> Result<Vec<SourceObject>> {
    let next = |bytes: &mut &[u8]| {
        let (length, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (hash, rest) = rest.split_first_chunk::<32>()?;
        let (contents, rest) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        *bytes = rest;
        if blake3::hash(contents) != *hash {
            return None;
        }
        postcard::from_bytes(contents).ok()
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
        let mut object: SourceObject = next(&mut rest).ok_or_else(damaged)?;
        if !matches!(SourceKind::of(&object.text), SourceKind::SpirV(_)) {
            object.text = migrate_encoding(&object.text);
        }
        for header in object.includes.0.values_mut() {
            *header = migrate_encoding(header);
        }
        objects.push(object);
    }
    Ok(objects)
}

/// Converts text to an encoding that the front end accepts. An object of version 1 may hold other
/// encodings, and the user may have no other copy of the source.
fn migrate_encoding(text: &[u8]) -> Vec<u8> {
    match text {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => text.to_vec(),
        // Add the missing byte-order mark to UTF-16.
        [1..=127, 0, 1..=127, 0, ..] => [&[0xff, 0xfe], text].concat(),
        [0, 1..=127, 0, 1..=127, ..] => [&[0xfe, 0xff], text].concat(),
        // A byte that is not UTF-8 can only be in a comment or a literal, where its octal escape
        // means the same.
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

fn inputs(objects: &mut [SourceObject]) -> Vec<SourceInput<'_>> {
    let all = objects.iter_mut();
    all.map(|SourceObject { name, text, options, includes }| SourceInput {
        name,
        source: text,
        options,
        includes,
    })
    .collect()
}

/// Returns the objects as SPIR-V modules, or `None` if they hold OpenCL C.
fn spirv_inputs(objects: &[SourceObject]) -> Result<Option<Vec<SpirvInput<'_>>>> {
    let mut modules = Vec::new();
    for SourceObject { name, text, options, .. } in objects {
        match SourceKind::of(text) {
            SourceKind::SpirV(Flavour::Kernel) => {
                modules.push(SpirvInput { name, code: text, options });
            }
            SourceKind::SpirV(Flavour::Shader) => {
                return Err(Error::invalid(format!(
                    "{name} is not the SPIR-V of OpenCL, which has the capability `Kernel`"
                )));
            }
            _ => {}
        }
    }
    if !modules.is_empty() && modules.len() < objects.len() {
        return Err(Error::invalid("SPIR-V cannot be linked with OpenCL C"));
    }
    Ok((!modules.is_empty()).then_some(modules))
}

pub fn translate(source: &Source, target: &TargetSpec) -> Result<Translation> {
    let mut objects = decode(source)?;
    if let Some(modules) = spirv_inputs(&objects)? {
        return spirv::translate(&modules, target).map_err(|error| Error::build(&[error]));
    }
    c::translate_linked(&mut inputs(&mut objects), target).map_err(|all| Error::build(&all))
}

/// Checks objects that will be linked with others later, and returns the warnings.
fn check(objects: &mut [SourceObject], target: &TargetSpec) -> Result<Vec<Diagnostic>> {
    if let Some(modules) = spirv_inputs(objects)? {
        spirv::check(&modules, target).map_err(|error| Error::build(&[error]))?;
        return Ok(Vec::new());
    }
    c::check(&mut inputs(objects), target).map_err(|all| Error::build(&all))
}

/// Returns the object of a source that was built with these included files.
pub fn of_built<'a>(source: &Source, files: impl Iterator<Item = (&'a Path, &'a [u8])>) -> Vec<u8> {
    if source.kind == SourceKind::Object {
        return source.text.to_vec();
    }
    encode(
        source,
        EmbeddedIncludes(
            files.map(|(path, text)| (path.to_string_lossy().into(), text.into())).collect(),
        ),
    )
}

/// Checks a source, and returns its object.
pub fn of_source(
    source: &Source,
    target: &TargetSpec,
    headers: &[(&str, &[u8])],
) -> Result<Compilation> {
    let (warnings, code) = if matches!(source.kind, SourceKind::Object | SourceKind::SpirV(_)) {
        let code = of_built(source, std::iter::empty());
        (check(&mut decode(&Source::new(&source.name, &code))?, target)?, code)
    } else {
        let mut source = source.clone();
        if !headers.is_empty() {
            // An empty include folder lets `<name>` find the headers too, before any other folder.
            source.options.insert_str(0, "-I '' ");
        }
        let mut includes = IncludeCollector {
            headers,
            files: source.files.clone(),
            found: EmbeddedIncludes::default(),
        };
        let Source { name, text, options, .. } = &source;
        let warnings = c::check(
            &mut [SourceInput { name, source: text, options, includes: &mut includes }],
            target,
        );
        (warnings.map_err(|all| Error::build(&all))?, encode(&source, includes.found))
    };
    Ok(Compilation { code, warnings: render(&warnings) })
}
