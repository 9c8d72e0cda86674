//! A source or a block for one target: the way through the cache and the compiler to each kernel's
//! code.
//!
//! Code is keyed by the IR less its positions, so it serves the same kernel from any file, line,
//! program or recording. PTX with line information is the exception.

use std::sync::{Arc, Once, OnceLock};

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::front::foreign::{self, Interface};
use petrary_jit::front::opencl::BuildOptions;
use petrary_jit::ir::{self, Module, Verified};
use petrary_jit::layout::Layout;
use petrary_jit::passes::inline::Barriers;
use petrary_jit::target::TargetSpec;
use petrary_jit::variant::{Prover, Variant};
use petrary_jit::{Compiled, with_stack_for};
use serde::{Deserialize, Serialize};

use super::files::Files;
use super::outline::{self, Outline, Read};
use super::{Source, checks};
use crate::cache::{self, Cache, Count, Id, Key, Kind, Miss, Origin, Recipe, Recorded};
use crate::error::{Error, Result};
use crate::trace;

#[derive(Serialize, Deserialize)]
pub struct Code {
    /// Of all that follows.
    pub key: Key,
    pub bytes: Vec<u8>,
    pub layout: Layout,
    pub legend: Option<Box<petrary_jit::checks::Legend>>,
    /// What it was compiled for, which may be a variant of its unit's target.
    target: TargetSpec,
    variant: Variant,
    /// Whether this process compiled it, so that doing that again would change nothing.
    #[serde(skip)]
    is_fresh: bool,
}

impl Code {
    fn new(
        bytes: Vec<u8>,
        layout: Layout,
        legend: Option<Box<petrary_jit::checks::Legend>>,
        target: &TargetSpec,
        variant: &Variant,
    ) -> Self {
        let key = Key::of(&(Key::of_bytes(&bytes), &layout, &legend, target));
        Self {
            key,
            bytes,
            layout,
            legend,
            target: target.clone(),
            variant: variant.clone(),
            is_fresh: true,
        }
    }

    pub fn layout_of(&self, child: Option<usize>) -> &Layout {
        child.map_or(&self.layout, |child| &self.layout.children[child].layout)
    }
}

pub struct Unit {
    pub outline: Arc<Outline>,
    /// For each kernel, if the source is another compiler's code.
    pub interfaces: Vec<Interface>,
    /// If the program is being recorded.
    pub recorded: Option<Recorded>,
    pub(super) name: String,
    pub(super) target: TargetSpec,
    /// A block has none.
    pub(super) source: Option<(Source, Files)>,
    /// After a hit, the source is parsed only if some kernel's code is missing.
    module: OnceLock<Result<Module>>,
    /// Why the source had to be parsed, which may be why its code is missing too.
    miss: Option<Miss>,
    recipe_key: Key,
    has_kept_recipe: Once,
}

impl Unit {
    pub fn of_source(source: &Source, target: &TargetSpec) -> Result<Self> {
        let Some(interfaces) = foreign::read(&source.name, &source.text, target) else {
            return Self::new(
                &source.name,
                Some(source),
                target,
                Read::through_cache(source, target)?,
            )
            .record();
        };
        let interfaces = interfaces.map_err(|error| Error::build(&[error]))?;
        let mut read = Read::of_module(Module::default())?;
        if BuildOptions::parse(&source.options, target).is_ok_and(|options| options.checks.are_on())
        {
            return Err(Error::invalid(format!(
                "{} is compiled already, so it cannot be checked",
                source.name
            )));
        } else if checks::for_sources(target)?.are_on() {
            read.outline.warnings =
                format!("warning: {} is compiled already, so it runs unchecked", source.name);
        }
        read.key = Key::of_bytes(&source.text);
        read.outline.signatures =
            interfaces.iter().map(|interface| interface.signature.clone()).collect();
        Self { interfaces, ..Self::new(&source.name, Some(source), target, read) }.record()
    }

    pub fn uncached(source: &Source, target: &TargetSpec) -> Result<Self> {
        if foreign::read(&source.name, &source.text, target).is_some() {
            return Err(Error::invalid(format!("{} is compiled already", source.name)));
        }
        Ok(Self::new(&source.name, Some(source), target, Read::anew(source, target)?))
    }

    pub fn of_block(name: String, module: Module, target: &TargetSpec) -> Result<Self> {
        let module = Module { checks: checks::for_blocks(target)?, ..module };
        Self::new(&name, None, target, Read::of_module(module)?).record()
    }

    fn new(name: &str, source: Option<&Source>, target: &TargetSpec, read: Read) -> Self {
        Self {
            outline: Arc::new(read.outline),
            interfaces: Vec::new(),
            recorded: None,
            name: name.into(),
            target: target.clone(),
            source: source.map(|source| (source.clone(), read.files)),
            module: read.module.map_or_else(OnceLock::new, |module| Ok(module).into()),
            miss: read.miss,
            recipe_key: read.key,
            has_kept_recipe: Once::new(),
        }
    }

    fn record(mut self) -> Result<Self> {
        if let Some(recorder) = &Cache::get()?.recorder {
            let recipe = match &self.source {
                Some((source, files)) if self.interfaces.is_empty() => {
                    source.recipe(&source.files_for_any_device(files))
                }
                _ => self.recipe(),
            };
            self.recorded = Some(recorder.source(recipe)?);
        }
        Ok(self)
    }

    fn recipe(&self) -> Recipe {
        match (&self.source, self.module.get()) {
            (Some((source, files)), _) => source.recipe(files),
            (None, module) => {
                let module =
                    module.and_then(|module| module.as_ref().ok()).expect("a block has its module");
                Source::new(&self.name, with_stack_for(module, || ir::text::print(module)))
                    .recipe(&Files::default())
            }
        }
    }

    pub fn kernel_index(&self, name: &str) -> Result<usize> {
        let signatures = &self.outline.signatures;
        self.all_kernels()?.find(|&index| signatures[index].name == name).ok_or_else(|| {
            let names: Vec<_> =
                signatures.iter().map(|signature| format!("`{}`", signature.name)).collect();
            Error::invalid(format!(
                "{} has no kernel `{name}`; it has {}",
                self.name,
                names.join(", ")
            ))
        })
    }

    pub fn all_kernels(&self) -> Result<std::ops::Range<usize>> {
        match self.outline.signatures.len() {
            0 => Err(Error::invalid(format!("{} has no kernel", self.name))),
            count => Ok(0..count),
        }
    }

    pub fn one_or_all(&self, kernel: Option<&str>) -> Result<Vec<usize>> {
        kernel.map_or_else(
            || Ok(self.all_kernels()?.collect()),
            |name| Ok(vec![self.kernel_index(name)?]),
        )
    }

    pub fn code(&self, kernel: usize) -> Result<Arc<Code>> {
        let code = self.code_for(kernel, &self.target, &Variant::default());
        // A run under `required` records what it lacks.
        if let (Some(recorded), Ok(_) | Err(Error::NotCached { .. })) = (&self.recorded, &code) {
            recorded.kernel(&self.outline.signatures[kernel].name, None, None)?;
        }
        code
    }

    /// The variant in which memories share WGSL's bindings like this.
    pub fn code_sharing(&self, kernel: usize, slots: &[u32]) -> Result<Arc<Code>> {
        let target = self.target.with_shared_bindings(slots);
        self.code_for(kernel, &target, &Variant::default())
    }

    pub fn variant(&self, kernel: usize, variant: &Variant) -> Result<Arc<Code>> {
        self.code_for(kernel, &self.target, variant)
    }

    pub fn prover(&self, kernel: usize) -> Result<Prover> {
        self.with_module(|module| Prover::new(&module, kernel, &self.target))
    }

    fn code_id(&self, kernel: usize, target: &TargetSpec, variant: &Variant) -> Id {
        Id::new(
            Kind::Code,
            &(
                self.outline.fingerprint,
                kernel,
                target,
                variant,
                petrary_jit::emitter_version(target),
            ),
        )
    }

    fn code_for(&self, kernel: usize, target: &TargetSpec, variant: &Variant) -> Result<Arc<Code>> {
        let cache = Cache::get()?;
        if let (Some(interface), Some((source, _))) = (self.interfaces.get(kernel), &self.source) {
            let is_text = target.has_text_code();
            let mut bytes =
                source.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&source.text).to_vec();
            while bytes.pop_if(|last| is_text && *last == 0).is_some() {}
            self.keep_recipe(cache);
            return Ok(Arc::new(Code::new(bytes, interface.layout.clone(), None, target, variant)));
        }
        let id = self.code_id(kernel, target, variant);
        let find = || cache.find(id, |code: &Arc<Code>| Ok(code.clone()));
        let (code, origin) = find().or_else(|_| {
            let _claim = (!cache.is_required()).then(|| cache.claim(id));
            find().or_else(|miss| {
                Ok::<_, Error>((
                    self.compile_missing(kernel, target, variant, &miss)?,
                    Origin::Made,
                ))
            })
        })?;
        if origin != Origin::Made {
            self.note_hit(id, kernel, origin);
        }
        if matches!(origin, Origin::Made | Origin::Folder) {
            self.keep_recipe(cache);
        }
        Ok(code)
    }

    fn note_hit(&self, id: Id, kernel: usize, origin: Origin) {
        id.report_hit(&self.outline.signatures[kernel].name, origin);
        cache::count(if origin == Origin::Memory { Count::FromMemory } else { Count::FromDisk });
    }

    fn compile_missing(
        &self,
        kernel: usize,
        target: &TargetSpec,
        variant: &Variant,
        miss: &Miss,
    ) -> Result<Arc<Code>> {
        let cache = Cache::get()?;
        let id = self.code_id(kernel, target, variant);
        let name = &self.outline.signatures[kernel].name;
        let miss = match (miss, &self.miss) {
            (Miss::Absent, Some(cause @ (Miss::IncludeChanged(_) | Miss::Moved))) => cause,
            _ => miss,
        };
        id.report_miss(name, miss);
        if cache.is_required() {
            let source = &self.name;
            let message = format!(
                "kernel `{name}` of {source} is not in the cache, and PETRARY_CACHE is \
                 `required`: {miss}"
            );
            return Err(Error::NotCached { message });
        }
        let _span = trace::step!("compile", name);
        let Compiled { code, mut layouts, legend } = self.with_module(|module| {
            petrary_jit::compile_variant(module, &[kernel], target, variant)
        })?;
        cache::count(Count::Compiled);
        Ok(cache.insert(id, Code::new(code, layouts.swap_remove(0), legend, target, variant)))
    }

    /// Other code in place of what a driver has refused, if that came from the disk. Otherwise the
    /// refusal stands.
    pub fn renew(&self, kernel: usize, refused: &Code, refusal: Error) -> Result<Arc<Code>> {
        if refused.is_fresh || !matches!(refusal, Error::Driver { .. }) {
            return Err(refusal);
        }
        let known = Cache::get()?
            .find(self.code_id(kernel, &refused.target, &refused.variant), |code: &Arc<Code>| {
                Ok(code.clone())
            });
        let code = match known {
            Ok((code, _)) if code.is_fresh => code,
            _ => self
                .compile_missing(kernel, &refused.target, &refused.variant, &Miss::Refused)
                .map_err(|error| match error {
                    Error::NotCached { message } => {
                        Error::NotCached { message: format!("{message}: {refusal}") }
                    }
                    other => other,
                })?,
        };
        if code.key == refused.key { Err(refusal) } else { Ok(code) }
    }

    fn keep_recipe(&self, cache: &Cache) {
        self.has_kept_recipe.call_once(|| {
            cache.keep_recipe(Id::new(Kind::Source, &self.recipe_key), || self.recipe())
        });
    }

    pub fn compile(&self, kernels: &[usize], variant: &Variant) -> Result<Compiled> {
        let _span = trace::step!("compile", &self.name);
        self.with_module(|module| {
            petrary_jit::compile_variant(module, kernels, &self.target, variant)
        })
    }

    pub fn optimised_text(&self, kernels: &[usize]) -> Result<String> {
        self.with_module(|module| {
            Ok(ir::text::print(&petrary_jit::passes::optimise(
                &module,
                kernels,
                Barriers::MayBeCalled,
            )?))
        })
    }

    fn with_module<T>(
        &self,
        work: impl FnOnce(Verified<'_>) -> Result<T, Diagnostic>,
    ) -> Result<T> {
        let module = self.module.get_or_init(|| {
            let (source, files) =
                self.source.as_ref().expect("a block's module is there from the start");
            Ok(outline::parse(source, &self.target, &mut files.clone().reader())?.module)
        });
        let module = module.as_ref().map_err(Clone::clone)?;
        with_stack_for(module, || work(outline::verify(module)?)).map_err(|mut diagnostic| {
            self.source
                .iter()
                .for_each(|(source, files)| files.add_excerpt(source, &mut diagnostic));
            Error::build(&[diagnostic])
        })
    }
}

#[cfg(test)]
mod tests {
    use petrary_target::{CodeFormat, CpuTarget};

    use super::*;

    #[test]
    fn another_processor_has_other_code() {
        let target = |platform: &str, extensions: &[&str]| {
            let extensions = extensions.iter().map(ToString::to_string).collect();
            TargetSpec::modest(CodeFormat::Cpu(CpuTarget {
                platform: platform.into(),
                extensions,
                ..CpuTarget::baseline()
            }))
        };
        let usual = target("x86_64-linux", &["has_avx2"]);
        let unit = Unit::uncached(&Source::new("k.cl", "kernel void k() {}"), &usual).unwrap();
        let id = |target: &TargetSpec| unit.code_id(0, target, &Variant::default());
        let others = [
            usual.clone(),
            target("x86_64-linux", &[]),
            target("x86_64-linux", &["has_avx2", "has_avx512f"]),
            target("x86_64-windows", &["has_avx2"]),
        ];
        assert_eq!(others.map(|other| id(&other) == id(&usual)), [true, false, false, false]);
    }

    /// They share their cache entries, in which proofs name values by number.
    #[test]
    fn a_module_and_its_text_form_number_their_values_alike_once_optimised() {
        let text = "kernel void k(global int *x, int n) { for (long i = 0; i < n; i++) x[n + i * 3] = *x \
             ? 1 : n; }";
        let target = TargetSpec::modest(CodeFormat::OpenClC);
        let first = Unit::uncached(&Source::new("k.cl", text), &target).unwrap();
        let printed = first.with_module(|module| Ok(ir::text::print(&module))).unwrap();
        let second = Unit::uncached(&Source::new("k.ir", printed), &target).unwrap();
        assert_eq!(first.outline.fingerprint, second.outline.fingerprint);
        let wanted = [first, second].map(|unit| unit.prover(0).unwrap().wanted().to_vec());
        assert!(wanted[0].iter().any(|&facts| facts != 0));
        assert_eq!(wanted[0], wanted[1]);
    }
}
