//! A compilation unit: a source or a block for one target. It finds each kernel's code in the
//! cache, or compiles it.
//!
//! Code is keyed by the IR without its source positions, so it serves the same kernel from any
//! file, line, program or recording. PTX with line information is the exception.

use std::path::PathBuf;
use std::sync::{Arc, Once, OnceLock};

use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::front::c::{BuildOptions, normalise_kernel_name};
use petrary_jit::front::foreign::{self, Interface};
use petrary_jit::front::spirv::Flavour;
use petrary_jit::ir::{self, Module, Verified};
use petrary_jit::passes::inline::BarrierInlining;
use petrary_jit::shared_module::SharedModule;
use petrary_jit::variant::{Prover, Variant};
use petrary_jit::{Compiled, with_stack_for};
use petrary_target::fault::CheckLevel;
use petrary_target::layout::Layout;
use petrary_target::{CodeFormat, TargetSpec};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::files::IncludedFiles;
use super::outline::{self, FrontEndResult, Outline};
use super::source::{Source, SourceKind};
use super::{checks, object};
use crate::cache_store::{
    CacheCounter, CacheMiss, EntryId, EntryKind, EntryOrigin, KernelCache, Key, Recipe,
    RecordedSource, count,
};
use crate::error::{Error, Result};
use crate::trace;

/// The compiled code of one kernel and its children, as the cache stores it.
#[derive(Serialize, Deserialize)]
pub struct CompiledCode {
    /// A hash of the code, its layout, its check table and its target.
    pub key: Key,
    pub bytes: Vec<u8>,
    pub layout: Layout,
    pub check_table: Option<Box<petrary_jit::checks::CheckTable>>,
    /// The target that the code was compiled for. It differs from the unit's if bindings are
    /// shared.
    target: TargetSpec,
    pub variant: Variant,
    /// Whether this process compiled the code, so that compiling it again would change nothing.
    #[serde(skip)]
    is_fresh: bool,
}

impl CompiledCode {
    fn new(
        bytes: Vec<u8>,
        layout: Layout,
        check_table: Option<Box<petrary_jit::checks::CheckTable>>,
        target: &TargetSpec,
        variant: &Variant,
    ) -> Self {
        let key = Key::of(&(Key::of_bytes(&bytes), &layout, &check_table, target));
        Self {
            key,
            bytes,
            layout,
            check_table,
            target: target.clone(),
            variant: variant.clone(),
            is_fresh: true,
        }
    }

    pub fn layout_of(&self, child: Option<usize>) -> &Layout {
        child.map_or(&self.layout, |child| &self.layout.children[child].layout)
    }
}

pub struct CompilationUnit {
    pub outline: Arc<Outline>,
    /// The unit's entry in the recording, if `PETRARY_RECORD` is set.
    pub recorded: Option<RecordedSource>,
    pub(super) name: String,
    pub target: TargetSpec,
    input: UnitInput,
    /// The IR. After a cache hit, the source is parsed only if some kernel's code is missing.
    module: OnceLock<Result<SharedModule>>,
    /// The index of each kernel, by its name.
    kernel_indices: OnceLock<FxHashMap<String, usize>>,
    /// Why the source had to be parsed, which may also be why its code is missing.
    miss: Option<CacheMiss>,
    recipe_key: Key,
    has_kept_recipe: Once,
}

/// Where a unit's kernels come from.
enum UnitInput {
    /// A Rust block, whose IR is there from the start.
    Block,
    /// A source that one of Petrary's front ends translates, with the files that it includes.
    /// Shaders also have their interfaces.
    Translated { source: Source, files: IncludedFiles, shaders: Vec<Interface> },
    /// Another compiler's code, which goes to the driver unchanged, with each kernel's interface.
    Foreign { source: Source, interfaces: Vec<Interface> },
}

impl CompilationUnit {
    /// Builds a source through the cache.
    pub fn of_source(source: &Source, target: &TargetSpec) -> Result<Self> {
        let unit = match source.kind {
            SourceKind::Ptx => Self::foreign(source, target)?,
            SourceKind::SpirV(Flavour::Shader) if matches!(target.format, CodeFormat::SpirV(_)) => {
                Self::foreign(source, target)?
            }
            SourceKind::C | SourceKind::Object | SourceKind::Ir | SourceKind::SpirV(_) => {
                Self::translated(source, target, FrontEndResult::through_cache(source, target)?)
            }
        };
        unit.record()
    }

    /// Builds a source without the cache, and without recording it.
    pub fn uncached(source: &Source, target: &TargetSpec) -> Result<Self> {
        Ok(Self::translated(source, target, FrontEndResult::uncached(source, target)?))
    }

    pub fn of_block(name: String, module: Module, target: &TargetSpec) -> Result<Self> {
        let module = Module { checks: checks::for_blocks(target)?, ..module };
        Self::new(&name, UnitInput::Block, target, FrontEndResult::of_module(module)?).record()
    }

    fn translated(source: &Source, target: &TargetSpec, mut read: FrontEndResult) -> Self {
        let files = std::mem::take(&mut read.files);
        let mut shaders = Vec::new();
        if source.kind == SourceKind::SpirV(Flavour::Shader) {
            shaders = foreign::shader_interfaces(&source.text).expect("the front end read them");
        }
        Self::new(
            &source.name,
            UnitInput::Translated { source: source.clone(), files, shaders },
            target,
            read,
        )
    }

    fn foreign(source: &Source, target: &TargetSpec) -> Result<Self> {
        let name = &source.name;
        let interfaces = foreign::read(name, &source.text, target);
        let interfaces = interfaces.map_err(|error| Error::build(&[error]))?;
        if BuildOptions::parse(&source.options, target).is_ok_and(|options| options.checks.are_on())
        {
            return Err(Error::invalid(format!(
                "{name} is compiled already, so it cannot be checked"
            )));
        }
        let mut read = FrontEndResult::of_module(Module::default())?;
        if checks::for_sources(target)?.are_on() {
            read.outline.warnings =
                format!("warning: {name} is compiled already, so it runs unchecked");
        }
        read.key = Key::of_bytes(&source.text);
        read.outline.signatures =
            interfaces.iter().map(|interface| interface.signature.clone()).collect();
        Ok(Self::new(name, UnitInput::Foreign { source: source.clone(), interfaces }, target, read))
    }

    fn new(name: &str, input: UnitInput, target: &TargetSpec, read: FrontEndResult) -> Self {
        Self {
            outline: Arc::new(read.outline),
            recorded: None,
            name: name.into(),
            target: target.clone(),
            input,
            module: read
                .module
                .map_or_else(OnceLock::new, |module| Ok(SharedModule::new(module)).into()),
            kernel_indices: OnceLock::new(),
            miss: read.miss,
            recipe_key: read.key,
            has_kept_recipe: Once::new(),
        }
    }

    pub fn is_block(&self) -> bool {
        matches!(self.input, UnitInput::Block)
    }

    /// Returns whether the unit is another compiler's code, which only a driver has to compile.
    pub fn is_foreign(&self) -> bool {
        matches!(self.input, UnitInput::Foreign { .. })
    }

    /// Returns a kernel's interface, if the unit is another compiler's code.
    pub fn interface(&self, kernel: usize) -> Option<&Interface> {
        match &self.input {
            UnitInput::Foreign { interfaces, .. } => interfaces.get(kernel),
            UnitInput::Block | UnitInput::Translated { .. } => None,
        }
    }

    /// Returns the group size that a shader declares, as [`Interface::group_size`] has it.
    pub fn declared_group(&self, kernel: usize) -> Option<[(u32, Option<u32>); 3]> {
        match &self.input {
            UnitInput::Translated { shaders, .. } => shaders.get(kernel)?.group_size,
            UnitInput::Block | UnitInput::Foreign { .. } => self.interface(kernel)?.group_size,
        }
    }

    /// Returns whether the source leaves open which of its parameters' integers are signed.
    pub fn has_signless_integers(&self) -> bool {
        let kind = SourceKind::SpirV(Flavour::Kernel);
        matches!(&self.input, UnitInput::Translated { source, .. } if source.kind == kind)
    }

    /// Returns the source as an object, with the files that it included.
    pub fn object(&self) -> Vec<u8> {
        match &self.input {
            UnitInput::Translated { source, files, .. } => object::of_built(source, files.found()),
            UnitInput::Foreign { source, .. } => object::of_built(source, std::iter::empty()),
            UnitInput::Block => unreachable!("a block belongs to no `Program`"),
        }
    }

    pub fn included_files(&self) -> Vec<PathBuf> {
        match &self.input {
            UnitInput::Translated { files, .. } => {
                files.found().map(|(path, _)| path.into()).collect()
            }
            UnitInput::Block | UnitInput::Foreign { .. } => Vec::new(),
        }
    }

    /// Adds the unit to the recording, if there is one.
    fn record(mut self) -> Result<Self> {
        if let Some(recorder) = &KernelCache::get()?.recorder {
            let recipe = match &self.input {
                UnitInput::Translated { source, files, .. } => {
                    source.recipe(&source.files_for_any_device(files))
                }
                UnitInput::Block | UnitInput::Foreign { .. } => self.recipe(),
            };
            self.recorded = Some(recorder.source(recipe)?);
        }
        Ok(self)
    }

    fn recipe(&self) -> Recipe {
        match &self.input {
            UnitInput::Translated { source, files, .. } => source.recipe(files),
            UnitInput::Foreign { source, .. } => source.recipe(&IncludedFiles::default()),
            UnitInput::Block => {
                let module = self.module().expect("a block has its module").whole();
                let text = with_stack_for(module, || ir::text::print(module));
                Source::new(&self.name, text).recipe(&IncludedFiles::default())
            }
        }
    }

    /// Returns the source of a template's instance, if the name asks for one that the unit lacks.
    /// It includes the very files that the unit did.
    pub fn source_of_instance(&self, name: &str) -> Option<Source> {
        let UnitInput::Translated { source, files, .. } = &self.input else { return None };
        let mut instance = source.of_instance(name).filter(|_| self.find_kernel(name).is_none())?;
        instance.files = files.clone();
        Some(instance)
    }

    fn find_kernel(&self, name: &str) -> Option<usize> {
        let names = self.outline.signatures.iter().map(|signature| signature.name.clone());
        // The order is reversed so that the first of two kernels with one name wins.
        let by_name = || names.enumerate().rev().map(|(index, name)| (name, index)).collect();
        let indices = self.kernel_indices.get_or_init(by_name);
        indices.get(name).or_else(|| indices.get(&normalise_kernel_name(name))).copied()
    }

    pub fn kernel_index(&self, name: &str) -> Result<usize> {
        self.all_kernels()?;
        self.find_kernel(name).ok_or_else(|| {
            let signatures = self.outline.signatures.iter();
            let names = Vec::from_iter(signatures.map(|signature| format!("`{}`", signature.name)));
            Error::invalid(format!(
                "{} has no kernel `{name}`; it has {}{}",
                self.name,
                names.join(", "),
                self.advice_on_templates()
            ))
        })
    }

    pub fn all_kernels(&self) -> Result<std::ops::Range<usize>> {
        match self.outline.signatures.len() {
            0 => Err(Error::invalid(format!(
                "{} has no kernel{}",
                self.name,
                self.advice_on_templates()
            ))),
            count => Ok(0..count),
        }
    }

    /// Returns the end of a message about a missing kernel.
    fn advice_on_templates(&self) -> &'static str {
        match &self.input {
            UnitInput::Translated { source, .. } if source.is_cuda() => {
                "; a kernel is a `__global__` function, and a template must be named with its \
                 arguments, as in `scale<float, 4>`"
            }
            _ => "",
        }
    }

    /// Returns the index of the named kernel, or of every kernel if there is no name.
    pub fn one_or_all(&self, kernel: Option<&str>) -> Result<Vec<usize>> {
        match kernel {
            Some(name) => Ok(vec![self.kernel_index(name)?]),
            None => Ok(self.all_kernels()?.collect()),
        }
    }

    /// Returns a kernel's general code, which serves any launch.
    pub fn code(&self, kernel: usize) -> Result<Arc<CompiledCode>> {
        let code = self.code_for(kernel, &self.target, &Variant::default());
        // Under `PETRARY_CACHE=required`, a kernel that is missing is recorded too.
        if let (Some(recorded), Ok(_) | Err(Error::NotCached { .. })) = (&self.recorded, &code) {
            recorded.add_kernel(&self.outline.signatures[kernel].name)?;
        }
        code
    }

    /// Returns a kernel's code in which memories share WGSL's bindings as `binding_map` says.
    pub fn code_for_binding_map(
        &self,
        kernel: usize,
        binding_map: &[u32],
    ) -> Result<Arc<CompiledCode>> {
        let target = self.target.with_shared_bindings(binding_map);
        self.code_for(kernel, &target, &Variant::default())
    }

    pub fn variant(&self, kernel: usize, variant: &Variant) -> Result<Arc<CompiledCode>> {
        self.code_for(kernel, &self.target, variant)
    }

    /// Returns whether a kernel with this layout has other code for launches with shared virtual
    /// memory. Blocks have no raw pointers, so to them it is a buffer like any other.
    pub fn needs_code_for_svm(&self, layout: &Layout) -> bool {
        let shifts = layout.stored_pointers.is_some() && !self.target.has_host_addresses();
        let is_checked = layout.checks.level != CheckLevel::Off;
        (shifts || is_checked) && self.target.has_svm() && !self.is_block()
    }

    pub fn prover(&self, kernel: usize) -> Result<Prover> {
        self.with_kernels(&[kernel], |module, kernels| {
            Prover::new(&module, kernels[0], &self.target)
        })
    }

    fn code_id(&self, kernel: usize, target: &TargetSpec, variant: &Variant) -> EntryId {
        EntryId::new(
            EntryKind::Code,
            &(
                self.outline.fingerprint,
                kernel,
                target,
                variant,
                petrary_jit::emitter_version(target),
            ),
        )
    }

    fn code_for(
        &self,
        kernel: usize,
        target: &TargetSpec,
        variant: &Variant,
    ) -> Result<Arc<CompiledCode>> {
        let cache = KernelCache::get()?;
        if let UnitInput::Foreign { source, interfaces } = &self.input {
            let mut bytes = source.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&source.text);
            while target.has_text_code()
                && let Some(rest) = bytes.strip_suffix(&[0])
            {
                bytes = rest;
            }
            self.keep_recipe(cache);
            let layout = interfaces[kernel].layout.clone();
            return Ok(Arc::new(CompiledCode::new(bytes.into(), layout, None, target, variant)));
        }
        let id = self.code_id(kernel, target, variant);
        let find = || cache.find(id, |code: &Arc<CompiledCode>| Ok(code.clone()));
        let (code, origin) = match find() {
            Ok(found) => found,
            Err(_) => {
                let _claim = if cache.is_required() { None } else { Some(cache.claim(id)) };
                // Another thread or process may have compiled the code during the wait for the
                // claim.
                match find() {
                    Ok(found) => found,
                    Err(miss) => {
                        (self.compile_missing(kernel, target, variant, &miss)?, EntryOrigin::Made)
                    }
                }
            }
        };
        if origin != EntryOrigin::Made {
            self.note_hit(id, kernel, origin);
        }
        if matches!(origin, EntryOrigin::Made | EntryOrigin::Folder) {
            self.keep_recipe(cache);
        }
        Ok(code)
    }

    fn note_hit(&self, id: EntryId, kernel: usize, origin: EntryOrigin) {
        id.report_hit(&self.outline.signatures[kernel].name, origin);
        count(if origin == EntryOrigin::Memory {
            CacheCounter::FromMemory
        } else {
            CacheCounter::FromDisk
        });
    }

    /// Compiles and caches a kernel after a cache miss, unless compiling is forbidden.
    fn compile_missing(
        &self,
        kernel: usize,
        target: &TargetSpec,
        variant: &Variant,
        miss: &CacheMiss,
    ) -> Result<Arc<CompiledCode>> {
        let cache = KernelCache::get()?;
        let id = self.code_id(kernel, target, variant);
        let name = &self.outline.signatures[kernel].name;
        let miss = match (miss, &self.miss) {
            (
                CacheMiss::Absent,
                Some(cause @ (CacheMiss::IncludeChanged(_) | CacheMiss::Moved)),
            ) => cause,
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
        let Compiled { code, mut layouts, check_table } = self
            .with_kernels(&[kernel], |module, kernels| {
                petrary_jit::compile_variant(module, kernels, target, variant)
            })?;
        count(CacheCounter::Compiled);
        Ok(cache.insert(
            id,
            CompiledCode::new(code, layouts.swap_remove(0), check_table, target, variant),
        ))
    }

    /// Returns freshly compiled code in place of code from the disk that a driver has refused. In
    /// any other case, returns the driver's error.
    pub fn recompile_refused(
        &self,
        kernel: usize,
        refused: &CompiledCode,
        refusal: Error,
    ) -> Result<Arc<CompiledCode>> {
        if refused.is_fresh || !matches!(refusal, Error::Driver { .. }) {
            return Err(refusal);
        }
        let known = KernelCache::get()?.find(
            self.code_id(kernel, &refused.target, &refused.variant),
            |code: &Arc<CompiledCode>| Ok(code.clone()),
        );
        let code = match known {
            Ok((code, _)) if code.is_fresh => code,
            _ => self
                .compile_missing(kernel, &refused.target, &refused.variant, &CacheMiss::Refused)
                .map_err(|error| match error {
                    Error::NotCached { message } => {
                        Error::NotCached { message: format!("{message}: {refusal}") }
                    }
                    other => other,
                })?,
        };
        if code.key == refused.key { Err(refusal) } else { Ok(code) }
    }

    fn keep_recipe(&self, cache: &KernelCache) {
        self.has_kept_recipe.call_once(|| {
            cache.keep_recipe(EntryId::new(EntryKind::Source, &self.recipe_key), || self.recipe())
        });
    }

    pub fn compile(&self, kernels: &[usize], variant: &Variant) -> Result<Compiled> {
        let _span = trace::step!("compile", &self.name);
        self.with_kernels(kernels, |module, kernels| {
            petrary_jit::compile_variant(module, kernels, &self.target, variant)
        })
    }

    pub fn optimised_text(&self, kernels: &[usize]) -> Result<String> {
        self.with_kernels(kernels, |module, kernels| {
            Ok(ir::text::print(&petrary_jit::passes::optimise(
                &module,
                kernels,
                BarrierInlining::MayBeCalled,
            )?))
        })
    }

    /// Returns the IR, parsing the source if that has not been needed so far.
    fn module(&self) -> Result<&SharedModule> {
        let module = self.module.get_or_init(|| match &self.input {
            UnitInput::Translated { source, files, .. } => {
                let parsed = outline::parse(source, &self.target, &mut files.clone().reader())?;
                Ok(SharedModule::new(parsed.module))
            }
            UnitInput::Block | UnitInput::Foreign { .. } => {
                unreachable!("the module is there from the start")
            }
        });
        module.as_ref().map_err(Clone::clone)
    }

    /// Runs the compiler through [`SharedModule::with_kernels`], and adds the source line to any
    /// error.
    fn with_kernels<T>(
        &self,
        kernels: &[usize],
        work: impl FnOnce(Verified<'_>, &[usize]) -> Result<T, Diagnostic>,
    ) -> Result<T> {
        self.module()?.with_kernels(kernels, work).map_err(|mut diagnostic| {
            if let UnitInput::Translated { source, files, .. } = &self.input {
                files.add_excerpt(source, &mut diagnostic);
            }
            Error::build(&[diagnostic])
        })
    }
}

#[cfg(test)]
mod tests {
    use petrary_target::CpuTarget;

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
        let unit =
            CompilationUnit::uncached(&Source::new("k.cl", "kernel void k() {}"), &usual).unwrap();
        let id = |target: &TargetSpec| unit.code_id(0, target, &Variant::default());
        let others = [
            usual.clone(),
            target("x86_64-linux", &[]),
            target("x86_64-linux", &["has_avx2", "has_avx512f"]),
            target("x86_64-windows", &["has_avx2"]),
        ];
        assert_eq!(others.map(|other| id(&other) == id(&usual)), [true, false, false, false]);
    }

    /// Quadratic work on this many kernels would take many minutes.
    #[test]
    fn finding_and_verifying_each_kernel_of_a_file_takes_linear_work() -> Result<()> {
        const KERNELS: usize = 30_000;
        let kernel = |n| {
            format!(
                "constant int c{n}[] = {{ {n} }};
                kernel void k{n}(global int *x) {{ local int y[2]; y[*x] = 1; *x = c{n}[*y]; }}\n"
            )
        };
        let source = Source::new("many.cl", (0..KERNELS).map(kernel).collect::<String>());
        let unit = CompilationUnit::uncached(&source, &TargetSpec::modest(CodeFormat::OpenClC))?;
        for number in 0..KERNELS {
            let name = format!("k{number}");
            unit.with_kernels(&[unit.kernel_index(&name)?], |module, kernels| {
                assert_eq!(module.kernels[kernels[0]].signature.name, name);
                assert_eq!(module.functions.len(), 1);
                // The kernel's two variables, and padding on either side of its constant.
                assert!(module.variables.len() <= 4);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// The two share their cache entries, in which proofs name values by number.
    #[test]
    fn a_module_and_its_text_form_number_their_values_alike_once_optimised() {
        let text = "kernel void k(global int *x, int n) { \
                            for (long i = 0; i < n; i++) x[n + i * 3] = *x ? 1 : n; }";
        let target = TargetSpec::modest(CodeFormat::OpenClC);
        let first = CompilationUnit::uncached(&Source::new("k.cl", text), &target).unwrap();
        let printed = first.with_kernels(&[0], |module, _| Ok(ir::text::print(&module))).unwrap();
        let second = CompilationUnit::uncached(&Source::new("k.ir", printed), &target).unwrap();
        assert_eq!(first.outline.fingerprint, second.outline.fingerprint);
        let wanted = [first, second].map(|unit| unit.prover(0).unwrap().wanted().to_vec());
        assert!(wanted[0].iter().any(|&facts| facts != 0));
        assert_eq!(wanted[0], wanted[1]);
    }
}
