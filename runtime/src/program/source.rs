//! Kernels' text, and compiling it with no device.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::unit::Unit;
use crate::device::Target;
use crate::error::{Error, Result};

/// OpenCL C with its build options. Petrary's IR, in its text form, is taken too.
#[derive(Clone)]
pub struct Source {
    pub(super) name: String,
    pub(super) text: Arc<[u8]>,
    pub(super) options: String,
}

/// What [`Source::compile`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compilation {
    /// Text, unless the target is SPIR-V.
    pub code: Vec<u8>,
    /// As a compiler prints them; empty if there are none.
    pub warnings: String,
}

impl Source {
    /// The name stands in messages, and quoted includes are looked up beside it first.
    pub fn new(name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        Self { name: name.into(), text: text.as_ref().into(), options: String::new() }
    }

    /// Reads a file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |error| Error::File { message: format!("cannot read {}: {error}", path.display()) };
        Ok(Self::new(path.to_string_lossy(), std::fs::read(path).map_err(unreadable)?))
    }

    /// Adds OpenCL build options, such as `-cl-std=CL1.2 -DTILE=16`.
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

    fn quoted_option(self, flag: &str, value: &str) -> Self {
        self.options(&format!("{flag} '{}'", value.replace('\'', r#"'"'"'"#)))
    }

    /// Compiles one kernel, or all of them into one piece of code, without the cache.
    pub fn compile(&self, target: &Target, kernel: Option<&str>) -> Result<Compilation> {
        let unit = Unit::uncached(self, &target.description)?;
        let kernels = match kernel {
            Some(name) => vec![unit.kernel_index(name)?],
            None => unit.all_kernels()?.collect(),
        };
        let code = if target.is_ir { unit.optimised_text(&kernels)?.into() } else { unit.compile(&kernels)?.code };
        Ok(Compilation { code, warnings: unit.outline.warnings.clone() })
    }

    /// Puts every kernel into the cache, for devices that have this target. Returns the warnings.
    pub fn warm(&self, target: &Target) -> Result<String> {
        if target.is_ir {
            return Err(Error::invalid("no device runs `ir`, so there is nothing to warm for it"));
        }
        let unit = Unit::of_source(self, &target.description)?;
        unit.all_kernels()?.try_for_each(|index| unit.code(index).map(drop))?;
        Ok(unit.outline.warnings.clone())
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).field("options", &self.options).finish_non_exhaustive()
    }
}
