//! A program's source, and offline compilation, which needs no device.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use petrary_jit::Compiled;
use petrary_jit::front::c::{Dialect, normalise_kernel_name, preprocess};
use petrary_jit::front::foreign::{self, ForeignLanguage};
use petrary_jit::front::spirv::{self, Flavour};
use petrary_jit::variant::{OneDispatch, Variant};
use petrary_target::TargetSpec;

use super::files::IncludedFiles;
use super::params::NumberType;
use super::unit::CompilationUnit;
use super::{object, resources};
use crate::cache_store::Recipe;
use crate::device::{Target, specs_for_all_features};
use crate::error::{Error, Result};

/// OpenCL C or CUDA C with its build options. SPIR-V, PTX and the text form of Petrary's IR are
/// accepted too.
#[derive(Clone)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: Arc<[u8]>,
    pub(crate) kind: SourceKind,
    pub(super) options: String,
    /// The included files to use in place of the disk's, if the source comes from a recording or a
    /// bundle.
    pub(super) files: IncludedFiles,
}

/// The language of a source, which is recognised once, from the start of its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SourceKind {
    /// OpenCL C or CUDA C, as the options say.
    C,
    /// One or more objects, which hold OpenCL C or SPIR-V with its options and includes.
    Object,
    /// The text form of Petrary's IR.
    Ir,
    Ptx,
    SpirV(Flavour),
}

impl SourceKind {
    pub(super) fn of(text: &[u8]) -> Self {
        match foreign::language(text) {
            Some(ForeignLanguage::Ptx) => Self::Ptx,
            Some(ForeignLanguage::SpirV) => Self::SpirV(spirv::flavour(text)),
            None if object::is_object(text) => Self::Object,
            None if petrary_jit::ir::text::is_ir(text) => Self::Ir,
            None => Self::C,
        }
    }
}

/// The output of [`Source::compile`], [`Source::resources`] or [`Source::object`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compilation {
    /// The output, which is text unless it is SPIR-V or an object.
    pub code: Vec<u8>,
    /// The warnings, as a compiler prints them. The text is empty if there are none.
    pub warnings: String,
}

impl Source {
    /// Creates a source from its text. The name appears in diagnostics, and quoted includes are
    /// looked up beside it first. The text is CUDA C if the name ends in `.cu` or `.cuh`, or with
    /// the option `-x cu`.
    pub fn new(name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        let name = name.into();
        let kind = SourceKind::of(text.as_ref());
        let has_cuda_name = Path::new(&name).extension().is_some_and(|extension| {
            extension.eq_ignore_ascii_case("cu") || extension.eq_ignore_ascii_case("cuh")
        });
        // As an option, the dialect reaches every key of the cache and every stored form.
        let options = if has_cuda_name && kind == SourceKind::C { "-x cu " } else { "" };
        Self {
            name,
            text: text.as_ref().into(),
            kind,
            options: options.into(),
            files: IncludedFiles::default(),
        }
    }

    /// Reads a source from a file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |error| Error::file("read", path, &error);
        Ok(Self::new(path.to_string_lossy(), std::fs::read(path).map_err(unreadable)?))
    }

    /// Adds OpenCL build options, such as `-cl-std=CL1.2 -DTILE=16`, or Petrary's own: `-check`,
    /// `-check=races` and `-time-limit=SECONDS`, which `docs/debugging.md` explains. CUDA C also
    /// takes the options of NVRTC, such as `--use_fast_math`.
    #[must_use]
    pub fn options(mut self, options: &str) -> Self {
        if !options.is_empty() {
            self.options += options;
            self.options.push(' ');
        }
        self
    }

    /// Defines a macro. Unlike in [`Source::options`], nothing needs quoting.
    #[must_use]
    pub fn define(self, name: &str, value: impl fmt::Display) -> Self {
        self.quoted_option("-D", &format!("{name}={value}"))
    }

    /// Adds a folder to the include path, as `-I` does.
    #[must_use]
    pub fn include_folder(self, folder: impl AsRef<Path>) -> Self {
        self.quoted_option("-I", &folder.as_ref().to_string_lossy())
    }

    /// Lists the specialisation constants of SPIR-V, each as its `SpecId` and its type. A bool has
    /// no type. It is an error if the source is not SPIR-V, or is damaged.
    pub fn specialisation_constants(&self) -> Result<Vec<(u32, Option<NumberType>)>> {
        let all = self.find_constants()?.into_iter();
        Ok(all.map(|constant| (constant.id, constant.number.and_then(NumberType::of))).collect())
    }

    /// Sets the specialisation constant of SPIR-V that has this `SpecId`. `value` holds the
    /// number's bytes in little-endian order, or one byte for a bool.
    pub fn specialise(mut self, id: u32, value: &[u8]) -> Result<Self> {
        let name = &self.name;
        let mut constants = self.find_constants()?;
        constants.retain(|constant| constant.id == id);
        if constants.is_empty() {
            return Err(Error::invalid(format!("{name} has no specialisation constant {id}")));
        }
        let mut code = self.text.to_vec();
        for constant in constants {
            if constant.bytes() != value.len() {
                return Err(Error::invalid(format!(
                    "the specialisation constant {id} of {name} takes {} bytes, and got {}",
                    constant.bytes(),
                    value.len()
                )));
            }
            constant.set(&mut code, value);
        }
        self.text = code.into();
        Ok(self)
    }

    fn find_constants(&self) -> Result<Vec<spirv::SpecialisationConstant>> {
        spirv::specialisation_constants(&self.name, &self.text)
            .map_err(|error| Error::build(&[error]))
    }

    /// Returns all the build options, in the form that [`Source::options`] takes.
    #[doc(hidden)]
    pub fn options_text(&self) -> &str {
        self.options.trim_end()
    }

    fn quoted_option(self, flag: &str, value: &str) -> Self {
        self.options(&format!("{flag} '{}'", value.replace('\'', r#"'"'"'"#)))
    }

    pub(crate) fn is_cuda(&self) -> bool {
        self.kind == SourceKind::C && Dialect::in_options(&self.options) == Some(Dialect::Cuda)
    }

    /// Returns the source whose only kernel is the named one, if that may be an instance of a
    /// template.
    pub(super) fn of_instance(&self, name: &str) -> Option<Self> {
        (name.contains('<') && self.is_cuda())
            .then(|| self.clone().quoted_option("-instantiate-only", &normalise_kernel_name(name)))
    }

    /// Runs the front end without the cache, on a source that has the named kernel.
    fn unit_with(&self, kernel: Option<&str>, target: &Target) -> Result<CompilationUnit> {
        let instance = kernel.and_then(|name| self.of_instance(name));
        CompilationUnit::uncached(instance.as_ref().unwrap_or(self), &target.description)
    }

    /// Compiles one kernel, or all of them into one piece of code, without the cache.
    pub fn compile(&self, target: &Target, kernel: Option<&str>) -> Result<Compilation> {
        let unit = self.unit_with(kernel, target)?;
        let kernels = unit.one_or_all(kernel)?;
        let code = if target.is_ir {
            unit.optimised_text(&kernels)?.into()
        } else {
            unit.compile(&kernels, &Variant::default())?.code
        };
        Ok(Compilation { code, warnings: unit.outline.warnings.clone() })
    }

    /// Like [`Source::compile`], but returns a report on each kernel in place of code: its memory
    /// use, its arguments and its code size. The report is for people, and its wording may change.
    pub fn resources(&self, target: &Target, kernel: Option<&str>) -> Result<Compilation> {
        if target.is_ir {
            return Err(Error::invalid(
                "resources depend on a device, and the target `ir` stands for none",
            ));
        }
        let unit = self.unit_with(kernel, target)?;
        let describe = |index: usize| {
            let Compiled { code, layouts, .. } = unit.compile(&[index], &Variant::default())?;
            let signature = &unit.outline.signatures[index];
            let variable_bytes = unit.outline.data.size;
            Ok(resources::describe(
                signature,
                &layouts[0],
                &code,
                variable_bytes,
                &target.description,
            ))
        };
        let texts: Vec<_> =
            unit.one_or_all(kernel)?.into_iter().map(describe).collect::<Result<_>>()?;
        Ok(Compilation { code: texts.join("\n").into(), warnings: unit.outline.warnings.clone() })
    }

    pub(crate) fn object_for(
        &self,
        target: &TargetSpec,
        headers: &[(&str, &[u8])],
    ) -> Result<Compilation> {
        object::of_source(self, target, headers)
    }

    /// Returns the variant of one kernel that a GPU runs for a large launch, in whole groups of
    /// this size, on buffers that do not overlap.
    #[doc(hidden)]
    pub fn compile_for_groups(
        &self,
        target: &Target,
        kernel: &str,
        group: [u32; 3],
    ) -> Result<Compilation> {
        let unit = self.unit_with(Some(kernel), target)?;
        if target.is_ir || group.iter().any(|size| !(1..=1024).contains(size)) {
            return Err(Error::invalid(format!(
                "there is no code for {target} in groups of {group:?}"
            )));
        }
        let dispatch = Some(OneDispatch { group, has_whole_groups: true });
        let variant = Variant { dispatch, is_apart: true, is_aligned: true, ..Variant::default() };
        Ok(Compilation {
            code: unit.compile(&[unit.kernel_index(kernel)?], &variant)?.code,
            warnings: unit.outline.warnings.clone(),
        })
    }

    /// Returns the files that the source includes for a target, up to the first error.
    #[doc(hidden)]
    pub fn included_files(&self, target: &Target) -> Vec<PathBuf> {
        if matches!(self.kind, SourceKind::SpirV(_)) {
            return Vec::new();
        }
        let mut files = self.files.clone();
        _ = preprocess(
            &self.name,
            &self.text,
            &self.options,
            &target.description,
            &mut files.reader(),
        );
        files.found().map(|(path, _)| path.into()).collect()
    }

    pub(crate) fn of_recipe(Recipe { name, options, text, includes }: Recipe) -> Self {
        let files = includes.into_iter().map(|(path, contents)| (path, contents.map(Into::into)));
        let text: Arc<[u8]> = text.into();
        Self {
            name,
            kind: SourceKind::of(&text),
            text,
            options,
            files: IncludedFiles(files.collect()),
        }
    }

    pub(super) fn recipe(&self, files: &IncludedFiles) -> Recipe {
        let includes = files
            .0
            .iter()
            .map(|(path, contents)| (path.clone(), contents.as_deref().map(Into::into)));
        let name = self.name.clone();
        let options = self.options.clone();
        Recipe { name, options, text: (*self.text).into(), includes: includes.collect() }
    }

    /// Returns the files that one device included, plus those that devices with other features
    /// would.
    pub(super) fn files_for_any_device(&self, own: &IncludedFiles) -> IncludedFiles {
        let mut files = own.clone();
        match self.kind {
            SourceKind::C => {
                for target in specs_for_all_features() {
                    // An error is for a device with those features to report.
                    _ = preprocess(
                        &self.name,
                        &self.text,
                        &self.options,
                        &target,
                        &mut files.reader(),
                    );
                }
            }
            SourceKind::Object | SourceKind::Ir | SourceKind::Ptx | SourceKind::SpirV(_) => {}
        }
        files
    }

    /// Returns why a target cannot run the source, if it is another compiler's code for another
    /// kind of device.
    pub(crate) fn wrong_target_error(&self, target: &TargetSpec) -> Option<String> {
        foreign::wrong_target_error(&self.name, &self.text, target)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("name", &self.name)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
