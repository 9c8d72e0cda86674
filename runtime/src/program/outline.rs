//! What the front end makes of a source, and the entry that spares it.
//!
//! The entry is keyed by the source's text and options, and holds the last few [`Reading`]s of
//! them: they differ in what was included. No path is in the key, so a project that has moved is
//! not parsed again.

use std::path::PathBuf;
use std::sync::Arc;

use petrary_jit::data::Data;
use petrary_jit::diagnostic::{Diagnostic, Location};
use petrary_jit::front::opencl::{BuildOptions, Includes, Translation, keeps_lines, translate};
use petrary_jit::ir::{self, Module, Op, Signature, Verified};
use petrary_jit::target::TargetSpec;
use petrary_jit::with_stack_for;
use serde::{Deserialize, Serialize};

use super::files::{Files, Trail};
use super::{Source, checks, object};
use crate::cache::{self, Cache, Count, Id, Key, Kind, Miss};
use crate::error::{Error, Result, render};
use crate::trace;

const MAX_READINGS: usize = 8;

/// All that is needed of a program besides its kernels' code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outline {
    pub(super) fingerprint: Key,
    /// About what its IR takes in memory.
    pub(super) module_bytes: u64,
    pub warnings: String,
    pub signatures: Vec<Signature>,
    pub data: Data,
    /// Where each `fault` instruction stands.
    pub sites: Vec<(u32, Location)>,
    /// The names of the files, by the numbers that positions have.
    pub files: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Reading {
    trail: Trail,
    warnings: Vec<Diagnostic>,
    /// Without its warnings.
    outline: Outline,
}

/// A source that has been through the front end, now or earlier.
pub struct Read {
    pub outline: Outline,
    pub files: Files,
    /// Stands for the text, the options and all that was included.
    pub key: Key,
    /// If it was parsed now.
    pub module: Option<Module>,
    /// Why it was.
    pub miss: Option<Miss>,
}

impl Read {
    pub fn through_cache(source: &Source, target: &TargetSpec) -> Result<Self> {
        let Ok(options) = BuildOptions::parse(&source.options, target) else {
            return Self::anew(source, target);
        };
        let cache = Cache::get()?;
        let key = Key::of(&(Key::of_bytes(&source.text), &options, checks::for_sources(target)?));
        let id = Id::new(Kind::Outline, &(key, target));
        let folders = &options.include_folders;
        let mut others = None;
        let mut find = || {
            cache.find(id, |readings: &Arc<Vec<Reading>>| {
                others = Some(readings.clone());
                let mut miss = None;
                for reading in readings.iter() {
                    let mut files = source.files.clone();
                    match reading.trail.follow(&mut files, &source.name, folders) {
                        Ok(names) => {
                            return Ok((reading.outline(&names), reading.trail.key(), files));
                        }
                        Err(why) => _ = miss.get_or_insert(why),
                    }
                }
                Err(miss.unwrap_or(Miss::Absent))
            })
        };
        let mut claim = None;
        let found = find().or_else(|_| {
            claim = Some(cache.claim(id));
            find()
        });
        let ((outline, trail, files), module, miss) = match found {
            Ok((found, origin)) => {
                id.report_hit(&source.name, origin);
                (found, None, None)
            }
            Err(miss) => {
                id.report_miss(&source.name, &miss);
                let mut files = source.files.clone();
                let (reading, module) = Reading::of(source, target, folders, &mut files)?;
                let found = (reading.outline(&reading.trail.names), reading.trail.key(), files);
                let others =
                    others.iter().flat_map(|others| others.iter().take(MAX_READINGS - 1).cloned());
                cache.insert(id, Vec::from_iter(std::iter::once(reading).chain(others)));
                (found, Some(module), Some(miss))
            }
        };
        Ok(Self { outline, files, key: Key::of(&(key, trail)), module, miss })
    }

    pub fn anew(source: &Source, target: &TargetSpec) -> Result<Self> {
        let mut files = source.files.clone();
        let Translation { module, warnings } = parse(source, target, &mut files.reader())?;
        let read = Self::of_module(module)?;
        Ok(Self { outline: Outline { warnings: render(&warnings), ..read.outline }, files, ..read })
    }

    pub fn of_module(module: Module) -> Result<Self> {
        let outline = Outline::of(&module)?;
        Ok(Self {
            key: outline.fingerprint,
            outline,
            files: Files::default(),
            module: Some(module),
            miss: None,
        })
    }
}

impl Reading {
    fn of(
        source: &Source,
        target: &TargetSpec,
        folders: &[PathBuf],
        files: &mut Files,
    ) -> Result<(Self, Module)> {
        let mut reader = files.reader();
        let Translation { module, warnings } = parse(source, target, &mut reader)?;
        Ok((
            Self {
                trail: reader.trail(&source.name, folders),
                warnings,
                outline: Outline::of(&module)?,
            },
            module,
        ))
    }

    /// For files that have these names now.
    fn outline(&self, names: &[String]) -> Outline {
        let mut outline = self.outline.clone();
        let mut warnings = self.warnings.clone();
        let sites = outline.sites.iter_mut().map(|(_, location)| location);
        let locations =
            warnings.iter_mut().filter_map(|warning| warning.location.as_mut()).chain(sites);
        for file in locations.map(|location| &mut location.file).chain(&mut outline.files) {
            if let Some(index) = self.trail.names.iter().position(|name| name == file) {
                file.clone_from(&names[index]);
            }
        }
        Outline { warnings: render(&warnings), ..outline }
    }
}

impl Outline {
    fn of(module: &Module) -> Result<Self> {
        with_stack_for(module, || {
            let mut sites = Vec::new();
            let mut module_bytes = 0;
            for function in &module.functions {
                function.body.walk(&mut |inst| {
                    module_bytes += 2 * size_of_val(inst) as u64;
                    if let Op::Fault { site, .. } = inst.op {
                        sites.extend(module.location(inst.pos).map(|location| (site, location)));
                    }
                });
            }
            Ok(Self {
                fingerprint: Key::of_bytes(&ir::fingerprint(module)),
                module_bytes: module_bytes
                    + module.variables.iter().map(|it| 2 * it.bytes.len() as u64).sum::<u64>(),
                warnings: String::new(),
                signatures: module.kernels.iter().map(|kernel| kernel.signature.clone()).collect(),
                data: Data::of(module).map_err(|error| Error::build(&[error]))?,
                sites,
                files: module.files.clone(),
            })
        })
    }
}

pub fn verify(module: &Module) -> Result<Verified<'_>, Diagnostic> {
    ir::verify(module).map_err(|invalid| {
        Diagnostic::error(format!("invalid IR {invalid}")).at(module.location(invalid.pos))
    })
}

pub fn parse(
    source: &Source,
    target: &TargetSpec,
    includes: &mut dyn Includes,
) -> Result<Translation> {
    let _span = trace::step!("parse", &source.name);
    cache::count(Count::Parsed);
    let mut translation = translate_any(source, target, includes)?;
    // Objects and IR have no other use for these options.
    let own = BuildOptions::parse(&source.options, target)
        .map_err(|error| Error::build(&[error]))?
        .checks;
    translation.module.checks =
        translation.module.checks.and(own).and(checks::for_sources(target)?);
    Ok(translation)
}

fn translate_any(
    source: &Source,
    target: &TargetSpec,
    includes: &mut dyn Includes,
) -> Result<Translation> {
    if object::is_object(&source.text) {
        return object::translate(source, target);
    } else if !ir::text::is_ir(&source.text) {
        let translated = translate(&source.name, &source.text, &source.options, target, includes);
        return translated.map_err(|all| Error::build(&all));
    }
    let parsed = ir::text::parse(&source.name, &String::from_utf8_lossy(&source.text)).and_then(
        |mut module| {
            module.keeps_lines = BuildOptions::parse(&source.options, target)
                .is_ok_and(|it| keeps_lines(&it, target));
            with_stack_for(&module, || verify(&module).map(drop))?;
            Ok(Translation { module, warnings: Vec::new() })
        },
    );
    parsed.map_err(|error| Error::build(&[error]))
}
