//! The OpenCL C front end.

use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::ir;
use crate::target::Target;

/// Where included files come from.
pub trait Includes {
    /// The contents of a file, if it exists. A quoted name is tried beside the including file, then in each `-I` folder.
    fn read(&mut self, path: &Path) -> Option<Vec<u8>>;
}

pub struct Translation {
    pub module: ir::Module,
    pub warnings: Vec<Diagnostic>,
}

/// Translates the file `name`, whose contents are `source`, under OpenCL build options.
pub fn translate(
    name: &str,
    _source: &[u8],
    _options: &str,
    _target: &Target,
    _includes: &mut dyn Includes,
) -> Result<Translation, Vec<Diagnostic>> {
    Err(vec![Diagnostic::error(format!("cannot translate `{name}`: this build has no parser for OpenCL C"))])
}
