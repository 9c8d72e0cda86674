//! A source or a block for one target: the way through the cache and the compiler to each kernel's code.
//!
//! There are two kinds of entry. An [`Outline`] is keyed by a source's name, text and options, and lists what was
//! included; a hit spares the front end. A kernel's [`Code`] is keyed by the IR less its positions, so it serves the same
//! kernel from any file, line or program.

use std::sync::{Arc, OnceLock};

use petrary_jit::data::Data;
use petrary_jit::diagnostic::{Diagnostic, Location};
use petrary_jit::front::foreign::{self, Interface};
use petrary_jit::front::opencl::{Translation, translate};
use petrary_jit::ir::{self, Module, Op, Signature, Verified};
use petrary_jit::layout::Layout;
use petrary_jit::passes::inline::Barriers;
use petrary_jit::target::{Format, Target};
use petrary_jit::{Compiled, with_stack_for};
use serde::{Deserialize, Serialize};

use super::Source;
use super::files::{Answer, Files};
use crate::cache::{self, Cache, Key, Origin};
use crate::error::{Error, Result, render};

/// All that is needed of a program besides its kernels' code.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    fingerprint: Key,
    includes: Vec<Answer>,
    pub warnings: String,
    pub signatures: Vec<Signature>,
    pub data: Data,
    /// Where each `fault` instruction stands.
    pub sites: Vec<(u32, Location)>,
}

#[derive(Serialize, Deserialize)]
pub struct Code {
    pub key: Key,
    pub bytes: Vec<u8>,
    pub layout: Layout,
}

impl Code {
    pub fn layout_of(&self, child: Option<usize>) -> &Layout {
        child.map_or(&self.layout, |child| &self.layout.children[child].layout)
    }
}

pub struct Unit {
    pub outline: Arc<Outline>,
    /// For each kernel, if the source is another compiler's code.
    pub interfaces: Vec<Interface>,
    name: String,
    target: Target,
    /// A block has none.
    source: Option<(Source, Files)>,
    /// After a hit, the source is translated only if some kernel's code is missing.
    module: OnceLock<Result<Module>>,
}

impl Unit {
    pub fn of_source(source: &Source, target: &Target) -> Result<Self> {
        if let Some(interfaces) = foreign::read(&source.name, &source.text, target) {
            return Self::of_foreign(source, target, interfaces.map_err(|error| Error::build(&[error]))?);
        }
        let cache = Cache::get()?;
        let key = Key::of_entry("outline", &(&source.name, Key::of_bytes(&source.text), &source.options, target));
        if let Some((outline, _)) = cache.find::<Outline>(key)
            && let Some(files) = Files::confirming(&outline.includes)
        {
            return Ok(Self::new(outline, source, files, target, OnceLock::new()));
        }
        Self::translated(source, target, |outline| cache.insert(key, outline))
    }

    fn of_foreign(source: &Source, target: &Target, interfaces: Vec<Interface>) -> Result<Self> {
        let empty = Outline::of(&Module::default(), Vec::new(), &[]).map_err(|error| Error::build(&[error]))?;
        let signatures = interfaces.iter().map(|interface| interface.signature.clone()).collect();
        let outline = Arc::new(Outline { fingerprint: Key::of_bytes(&source.text), signatures, ..empty });
        Ok(Self { interfaces, ..Self::new(outline, source, Files::default(), target, OnceLock::new()) })
    }

    pub fn uncached(source: &Source, target: &Target) -> Result<Self> {
        if foreign::read(&source.name, &source.text, target).is_some() {
            return Err(Error::invalid(format!("{} is compiled already", source.name)));
        }
        Self::translated(source, target, Arc::new)
    }

    pub fn of_block(name: String, module: Module, target: &Target) -> Result<Self> {
        let outline = Arc::new(Outline::of(&module, Vec::new(), &[]).map_err(|error| Error::build(&[error]))?);
        Ok(Self {
            outline,
            interfaces: Vec::new(),
            name,
            target: target.clone(),
            source: None,
            module: Ok(module).into(),
        })
    }

    fn translated(source: &Source, target: &Target, keep: impl FnOnce(Outline) -> Arc<Outline>) -> Result<Self> {
        let mut files = Files::default();
        let Translation { module, warnings } = read(source, target, &mut files)?;
        let outline = Outline::of(&module, files.answers(), &warnings).map_err(|error| Error::build(&[error]))?;
        Ok(Self::new(keep(outline), source, files, target, Ok(module).into()))
    }

    fn new(
        outline: Arc<Outline>,
        source: &Source,
        files: Files,
        target: &Target,
        module: OnceLock<Result<Module>>,
    ) -> Self {
        let name = source.name.clone();
        Self {
            outline,
            interfaces: Vec::new(),
            name,
            target: target.clone(),
            source: Some((source.clone(), files)),
            module,
        }
    }

    pub fn kernel_index(&self, name: &str) -> Result<usize> {
        let signatures = &self.outline.signatures;
        self.all_kernels()?.find(|&index| signatures[index].name == name).ok_or_else(|| {
            let names: Vec<_> = signatures.iter().map(|signature| format!("`{}`", signature.name)).collect();
            Error::invalid(format!("{} has no kernel `{name}`; it has {}", self.name, names.join(", ")))
        })
    }

    pub fn all_kernels(&self) -> Result<std::ops::Range<usize>> {
        match self.outline.signatures.len() {
            0 => Err(Error::invalid(format!("{} has no kernel", self.name))),
            count => Ok(0..count),
        }
    }

    pub fn code(&self, kernel: usize) -> Result<Arc<Code>> {
        self.code_for(kernel, &self.target)
    }

    /// The variant in which memories share WGSL's bindings like this.
    pub fn code_sharing(&self, kernel: usize, slots: &[u32]) -> Result<Arc<Code>> {
        let mut target = self.target.clone();
        if let Format::Wgsl(wgsl) = &mut target.format {
            wgsl.slots = slots.into();
        }
        self.code_for(kernel, &target)
    }

    fn code_for(&self, kernel: usize, target: &Target) -> Result<Arc<Code>> {
        let cache = Cache::get()?;
        let key = Key::of_entry("code", &(self.outline.fingerprint, kernel, target));
        if let (Some(interface), Some((source, _))) = (self.interfaces.get(kernel), &self.source) {
            let is_text = matches!(target.format, Format::Ptx { .. });
            let mut bytes = source.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&source.text).to_vec();
            while bytes.pop_if(|last| is_text && *last == 0).is_some() {}
            return Ok(Arc::new(Code { key, bytes, layout: interface.layout.clone() }));
        }
        let (code, origin) = match cache.find(key) {
            Some(found) => found,
            None if cache.is_required => {
                let (kernel, name) = (&self.outline.signatures[kernel].name, &self.name);
                let message =
                    format!("kernel `{kernel}` of {name} is not in the cache, and PETRARY_CACHE is `required`");
                return Err(Error::NotCached { message });
            }
            None => {
                let Compiled { code, mut layouts } =
                    self.with_module(|module| petrary_jit::compile(module, &[kernel], target))?;
                (cache.insert(key, Code { key, bytes: code, layout: layouts.swap_remove(0) }), Origin::Compiled)
            }
        };
        cache::count(origin);
        Ok(code)
    }

    pub fn compile(&self, kernels: &[usize]) -> Result<Compiled> {
        self.with_module(|module| petrary_jit::compile(module, kernels, &self.target))
    }

    pub fn optimised_text(&self, kernels: &[usize]) -> Result<String> {
        self.with_module(|module| {
            Ok(ir::text::print(&petrary_jit::passes::optimise(&module, kernels, Barriers::MayBeCalled)?))
        })
    }

    fn with_module<T>(&self, work: impl FnOnce(Verified<'_>) -> Result<T, Diagnostic>) -> Result<T> {
        let module = self.module.get_or_init(|| {
            let (source, files) = self.source.as_ref().expect("a block's module is there from the start");
            Ok(read(source, &self.target, &mut files.clone())?.module)
        });
        let module = module.as_ref().map_err(Clone::clone)?;
        with_stack_for(module, || work(verify(module)?)).map_err(|mut diagnostic| {
            self.source.iter().for_each(|(source, files)| files.add_excerpt(source, &mut diagnostic));
            Error::build(&[diagnostic])
        })
    }
}

fn verify(module: &Module) -> Result<Verified<'_>, Diagnostic> {
    ir::verify(module)
        .map_err(|invalid| Diagnostic::error(format!("invalid IR {invalid}")).at(module.location(invalid.pos)))
}

fn read(source: &Source, target: &Target, files: &mut Files) -> Result<Translation> {
    if !ir::text::is_ir(&source.text) {
        return translate(&source.name, &source.text, &source.options, target, files).map_err(|all| Error::build(&all));
    }
    let parsed = ir::text::parse(&source.name, &String::from_utf8_lossy(&source.text)).and_then(|module| {
        with_stack_for(&module, || verify(&module).map(drop))?;
        Ok(Translation { module, warnings: Vec::new() })
    });
    parsed.map_err(|error| Error::build(&[error]))
}

impl Outline {
    fn of(module: &Module, includes: Vec<Answer>, warnings: &[Diagnostic]) -> Result<Self, Diagnostic> {
        with_stack_for(module, || {
            let mut sites = Vec::new();
            for function in &module.functions {
                function.body.walk(&mut |inst| {
                    if let Op::Fault { site, .. } = inst.op {
                        sites.extend(module.location(inst.pos).map(|location| (site, location)));
                    }
                });
            }
            Ok(Self {
                fingerprint: Key::of_bytes(&ir::fingerprint(module)),
                includes,
                warnings: render(warnings),
                signatures: module.kernels.iter().map(|kernel| kernel.signature.clone()).collect(),
                data: Data::of(module)?,
                sites,
            })
        })
    }
}
