//! Runs the front end on a source, and caches the result as an outline, so that later builds need
//! not parse.
//!
//! The cache entry is keyed by the source's text and options. It holds the last few
//! [`CachedParse`]s, which differ in the files that were included. No path is in the key, so a
//! project that has moved is not parsed again.

use std::path::PathBuf;
use std::sync::Arc;

use petrary_jit::data::ProgramData;
use petrary_jit::diagnostic::{Diagnostic, Location};
use petrary_jit::front::c::{BuildOptions, Includes, Translation, keeps_lines, translate};
use petrary_jit::front::spirv::{self, SpirvInput};
use petrary_jit::ir::{self, ExportedVariable, Module, Op, Signature, Space};
use petrary_jit::shared_module::verify;
use petrary_jit::with_stack_for;
use petrary_target::TargetSpec;
use serde::{Deserialize, Serialize};

use super::files::{IncludeTrace, IncludedFiles};
use super::source::{Source, SourceKind};
use super::{checks, object};
use crate::cache_store::{CacheCounter, CacheMiss, EntryId, EntryKind, KernelCache, Key, count};
use crate::error::{Error, Result, render};
use crate::trace;

const MAX_CACHED_PARSES: usize = 8;

/// Everything that the runtime needs to know of a program, besides its kernels' code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outline {
    /// A hash of the IR without its source positions.
    pub(super) fingerprint: Key,
    /// An estimate of the IR's size in memory.
    pub(super) module_bytes: u64,
    pub warnings: String,
    pub signatures: Vec<Signature>,
    pub data: ProgramData,
    pub exported: Vec<ExportedVariable>,
    /// See [`Module::common_bytes`].
    pub common_bytes: u64,
    /// The name, line and column of each variable that kernels can write, and that lies outside the
    /// common part of the data.
    pub(super) own_variables: Vec<(String, u32, u32)>,
    /// The source location of each `fault` instruction, by its site number.
    pub sites: Vec<(u32, Location)>,
    /// The names of the source files, indexed by the file numbers in positions.
    pub files: Vec<String>,
}

/// The result of one parse, with the includes that it depended on.
#[derive(Clone, Serialize, Deserialize)]
struct CachedParse {
    trace: IncludeTrace,
    warnings: Vec<Diagnostic>,
    /// The outline, without its warnings.
    outline: Outline,
}

/// The front end's result for a source, from a parse or from the cache.
pub struct FrontEndResult {
    pub outline: Outline,
    pub files: IncludedFiles,
    /// A hash of the text, the options and all included files.
    pub key: Key,
    /// The IR, if the source had to be parsed.
    pub module: Option<Module>,
    /// Why the source had to be parsed.
    pub miss: Option<CacheMiss>,
}

impl FrontEndResult {
    pub fn through_cache(source: &Source, target: &TargetSpec) -> Result<Self> {
        let Ok(options) = BuildOptions::parse(&source.options, target) else {
            return Self::uncached(source, target);
        };
        let cache = KernelCache::get()?;
        let key = Key::of(&(Key::of_bytes(&source.text), &options, checks::for_sources(target)?));
        let id = EntryId::new(EntryKind::Outline, &(key, target));
        let folders = &options.include_folders;
        let mut others = None;
        let mut find = || {
            cache.find(id, |parses: &Arc<Vec<CachedParse>>| {
                others = Some(parses.clone());
                let mut miss = None;
                for cached in parses.iter() {
                    let mut files = source.files.clone();
                    match cached.trace.revalidate(&mut files, &source.name, folders) {
                        Ok(names) => {
                            return Ok((cached.outline(&names), cached.trace.key(), files));
                        }
                        Err(why) => {
                            miss.get_or_insert(why);
                        }
                    }
                }
                Err(miss.unwrap_or(CacheMiss::Absent))
            })
        };
        let mut found = find();
        let mut _claim = None;
        if found.is_err() {
            _claim = Some(cache.claim(id));
            found = find();
        }
        let ((outline, trace, files), module, miss) = match found {
            Ok((found, origin)) => {
                id.report_hit(&source.name, origin);
                (found, None, None)
            }
            Err(miss) => {
                id.report_miss(&source.name, &miss);
                let mut files = source.files.clone();
                let (cached, module) = CachedParse::of(source, target, folders, &mut files)?;
                let found = (cached.outline(&cached.trace.names), cached.trace.key(), files);
                let others = others
                    .iter()
                    .flat_map(|others| others.iter().take(MAX_CACHED_PARSES - 1).cloned());
                cache.insert(id, Vec::from_iter(std::iter::once(cached).chain(others)));
                (found, Some(module), Some(miss))
            }
        };
        Ok(Self { outline, files, key: Key::of(&(key, trace)), module, miss })
    }

    pub fn uncached(source: &Source, target: &TargetSpec) -> Result<Self> {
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
            files: IncludedFiles::default(),
            module: Some(module),
            miss: None,
        })
    }
}

impl CachedParse {
    fn of(
        source: &Source,
        target: &TargetSpec,
        folders: &[PathBuf],
        files: &mut IncludedFiles,
    ) -> Result<(Self, Module)> {
        let mut reader = files.reader();
        let Translation { module, warnings } = parse(source, target, &mut reader)?;
        Ok((
            Self {
                trace: reader.trace(&source.name, folders),
                warnings,
                outline: Outline::of(&module)?,
            },
            module,
        ))
    }

    /// Returns the outline, with the files' current names in place of those at the time of the
    /// parse.
    fn outline(&self, names: &[String]) -> Outline {
        let mut outline = self.outline.clone();
        let mut warnings = self.warnings.clone();
        let sites = outline.sites.iter_mut().map(|(_, location)| location);
        let locations =
            warnings.iter_mut().filter_map(|warning| warning.location.as_mut()).chain(sites);
        for file in locations.map(|location| &mut location.file).chain(&mut outline.files) {
            if let Some(index) = self.trace.names.iter().position(|name| name == file) {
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
                    if let Op::Fault { kind, site } = inst.op
                        && !kind.is_for_checked_kernels()
                    {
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
                data: ProgramData::of(module).map_err(|error| Error::build(&[error]))?,
                exported: module.exported.clone(),
                common_bytes: module.common_bytes,
                own_variables: own_variables(module),
                sites,
                files: module.files.clone(),
            })
        })
    }
}

fn own_variables(module: &Module) -> Vec<(String, u32, u32)> {
    let offsets = ProgramData::offsets(module).unwrap_or_default();
    let placed = module.variables.iter().zip(offsets);
    let own =
        placed.filter(|(it, offset)| it.space == Space::Global && *offset >= module.common_bytes);
    own.map(|(it, _)| (it.name.clone(), it.pos.line, it.pos.column)).collect()
}

/// Translates a source to IR, with the checks that its options and the environment ask for.
pub fn parse(
    source: &Source,
    target: &TargetSpec,
    includes: &mut dyn Includes,
) -> Result<Translation> {
    let translate = front_end(source)?;
    let _span = trace::step!("parse", &source.name);
    count(CacheCounter::Parsed);
    let mut translation = translate(source, target, includes)?;
    // The options that turn checks on also apply to objects and IR, which ignore most others.
    let own = BuildOptions::parse(&source.options, target)
        .map_err(|error| Error::build(&[error]))?
        .checks;
    translation.module.checks =
        translation.module.checks.and(own).and(checks::for_sources(target)?);
    Ok(translation)
}

type FrontEnd = fn(&Source, &TargetSpec, &mut dyn Includes) -> Result<Translation>;

/// Returns the front end for the source's kind.
fn front_end(source: &Source) -> Result<FrontEnd> {
    match source.kind {
        SourceKind::C => Ok(translate_c),
        SourceKind::Object => Ok(|source, target, _| object::translate(source, target)),
        SourceKind::Ir => {
            Ok(|source, target, _| parse_ir(source, target).map_err(|error| Error::build(&[error])))
        }
        SourceKind::SpirV(_) => Ok(|Source { name, text, options, .. }, target, _| {
            spirv::translate(&[SpirvInput { name, code: text, options }], target)
                .map_err(|error| Error::build(&[error]))
        }),
        SourceKind::Ptx => Err(Error::invalid(format!("{} is compiled already", source.name))),
    }
}

fn translate_c(
    source: &Source,
    target: &TargetSpec,
    includes: &mut dyn Includes,
) -> Result<Translation> {
    translate(&source.name, &source.text, &source.options, target, includes)
        .map_err(|all| Error::build(&all))
}

fn parse_ir(source: &Source, target: &TargetSpec) -> Result<Translation, Diagnostic> {
    let mut module = ir::text::parse(&source.name, &String::from_utf8_lossy(&source.text))?;
    module.keeps_lines = BuildOptions::parse(&source.options, target)
        .is_ok_and(|options| keeps_lines(&options, target));
    with_stack_for(&module, || verify(&module).map(drop))?;
    Ok(Translation { module, warnings: Vec::new() })
}
