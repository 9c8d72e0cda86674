//! Kernels' text, and compiling it with no device.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use petrary_jit::Compiled;
use petrary_jit::front::opencl::preprocess;
use petrary_jit::target::{self as jit, Atomics64, CodeFormat};
use petrary_jit::variant::{OneDispatch, Variant};

use super::files::Files;
use super::resources;
use super::unit::Unit;
use crate::cache::Recipe;
use crate::device::{Device, Target};
use crate::error::{Error, Result};

/// OpenCL C with its build options. Petrary's IR, in its text form, is taken too.
#[derive(Clone)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: Arc<[u8]>,
    pub(super) options: String,
    /// Those that stand in for the disk's, if it comes from a recording or a bundle.
    pub(super) files: Files,
}

/// What [`Source::compile`], [`Source::resources`] or [`Source::object`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compilation {
    /// Text, unless it is SPIR-V or an object.
    pub code: Vec<u8>,
    /// As a compiler prints them; empty if there are none.
    pub warnings: String,
}

impl Source {
    /// The name stands in messages, and quoted includes are looked up beside it first.
    pub fn new(name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        Self {
            name: name.into(),
            text: text.as_ref().into(),
            options: String::new(),
            files: Files::default(),
        }
    }

    /// Reads a file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |error| Error::file("read", path, &error);
        Ok(Self::new(path.to_string_lossy(), std::fs::read(path).map_err(unreadable)?))
    }

    /// Adds OpenCL build options, such as `-cl-std=CL1.2 -DTILE=16`, or Petrary's own: `-check`,
    /// `-check=races` and `-time-limit=SECONDS`, which `docs/debugging.md` explains.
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

    /// Adds a folder to look for includes in.
    #[must_use]
    pub fn include_folder(self, folder: impl AsRef<Path>) -> Self {
        self.quoted_option("-I", &folder.as_ref().to_string_lossy())
    }

    /// All its build options, as [`Source::options`] takes them.
    #[doc(hidden)]
    pub fn options_text(&self) -> &str {
        self.options.trim_end()
    }

    fn quoted_option(self, flag: &str, value: &str) -> Self {
        self.options(&format!("{flag} '{}'", value.replace('\'', r#"'"'"'"#)))
    }

    /// Compiles one kernel, or all of them into one piece of code, without the cache.
    pub fn compile(&self, target: &Target, kernel: Option<&str>) -> Result<Compilation> {
        let unit = Unit::uncached(self, &target.description)?;
        let kernels = unit.one_or_all(kernel)?;
        let code = if target.is_ir {
            unit.optimised_text(&kernels)?.into()
        } else {
            unit.compile(&kernels, &Variant::default())?.code
        };
        Ok(Compilation { code, warnings: unit.outline.warnings.clone() })
    }

    /// As [`Source::compile`], but in place of code it gives a text about each kernel: its memory,
    /// its arguments and the size of its code. That is for people, and its wording may change.
    pub fn resources(&self, target: &Target, kernel: Option<&str>) -> Result<Compilation> {
        if target.is_ir {
            return Err(Error::invalid(
                "resources depend on a device, and the target `ir` stands for none",
            ));
        }
        let unit = Unit::uncached(self, &target.description)?;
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

    /// Checks OpenCL C that others may complete, and gives an object: the source with its options
    /// and all that it includes, which every later release takes as the text of a `Source`. Joining
    /// the bytes of objects links them.
    ///
    /// An include is looked up among `headers`, which are names and texts, before the disk.
    ///
    /// ```
    /// # use petrary::{Device, Source};
    /// # let device = Device::open("cpu")?;
    /// let library = Source::new("twice.cl", "int twice(int x) { return 2 * x; }").object(&device, &[])?;
    /// let main = Source::new("main.cl", "#include <twice.h>\n kernel void k(global int *x) { *x = twice(*x); }")
    ///     .object(&device, &[("twice.h", b"int twice(int);")])?;
    /// device.build(&Source::new("linked", [main.code, library.code].concat()))?.kernel("k")?;
    /// # Ok::<(), petrary::Error>(())
    /// ```
    pub fn object(&self, device: &Device, headers: &[(&str, &[u8])]) -> Result<Compilation> {
        super::object::of_source(self, device.target(), headers)
    }

    /// The code that a GPU runs for a large launch of one kernel, in whole groups of this size, on
    /// separate buffers.
    #[doc(hidden)]
    pub fn compile_for_groups(
        &self,
        target: &Target,
        kernel: &str,
        group: [u32; 3],
    ) -> Result<Compilation> {
        let unit = Unit::uncached(self, &target.description)?;
        if target.is_ir || group.iter().any(|size| !(1..=1024).contains(size)) {
            return Err(Error::invalid(format!(
                "there is no code for {target} in groups of {group:?}"
            )));
        }
        let dispatch = Some(OneDispatch { group, has_whole_groups: true });
        let variant = Variant { dispatch, is_apart: true, is_aligned: true, proofs: Vec::new() };
        Ok(Compilation {
            code: unit.compile(&[unit.kernel_index(kernel)?], &variant)?.code,
            warnings: unit.outline.warnings.clone(),
        })
    }

    /// The files that it includes for a target, up to any error.
    #[doc(hidden)]
    pub fn included_files(&self, target: &Target) -> Vec<PathBuf> {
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
        Self { name, text: text.into(), options, files: Files(files.collect()) }
    }

    pub(super) fn recipe(&self, files: &Files) -> Recipe {
        let includes = files
            .0
            .iter()
            .map(|(path, contents)| (path.clone(), contents.as_deref().map(Into::into)));
        let name = self.name.clone();
        let options = self.options.clone();
        Recipe { name, options, text: (*self.text).into(), includes: includes.collect() }
    }

    /// Those of one device, and those that devices with other features would include.
    pub(super) fn files_for_any_device(&self, own: &Files) -> Files {
        let mut files = own.clone();
        if petrary_jit::ir::text::is_ir(&self.text) || super::object::is_object(&self.text) {
            return files;
        }
        for format in [CodeFormat::Ptx { sm: 90 }, CodeFormat::OpenClC] {
            for (f64, has_atomics) in [(true, true), (true, false), (false, true), (false, false)] {
                let atomics64 = if has_atomics { Atomics64::ALL } else { Atomics64::default() };
                let target =
                    jit::TargetSpec { f64, atomics64, ..jit::TargetSpec::modest(format.clone()) };
                // What it refuses there is for that device to say.
                _ = preprocess(&self.name, &self.text, &self.options, &target, &mut files.reader());
            }
        }
        files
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
