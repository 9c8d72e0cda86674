//! The OpenCL C front end.
//!
//! `preprocess` turns files into tokens. `parse` checks them as it reads, and builds a typed tree in which every
//! conversion is spelled out. `lower` writes IR for the kernels and for what they reach, and for nothing else.

mod ast;
mod constant;
mod context;
mod lexer;
mod literal;
mod lower;
mod options;
mod parse;
mod preprocess;
mod source;
mod symbol;
mod token;
mod types;

use std::path::Path;

use self::context::{Context, Reported};
use self::options::Options;
use self::source::FileId;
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
///
/// An error comes with the other errors, the warnings and the notes of the run.
pub fn translate(
    name: &str,
    source: &[u8],
    options: &str,
    target: &Target,
    includes: &mut dyn Includes,
) -> Result<Translation, Vec<Diagnostic>> {
    let mut cx = Context::new(Options::parse(options, target).map_err(|error| vec![error])?);
    let too_large = || vec![Diagnostic::error(format!("`{name}` exceeds the limit of 2 GiB of source"))];
    let main = cx.sources.add(name, source).ok_or_else(too_large)?;
    let prelude = match cx.options.directives.as_bytes() {
        [] => None,
        directives => Some(cx.sources.add("<build options>", directives).ok_or_else(too_large)?),
    };
    match run(&mut cx, main, prelude, includes) {
        Ok(module) if !cx.has_errors() => Ok(Translation { module, warnings: cx.diagnostics }),
        _ => Err(cx.diagnostics),
    }
}

fn run(
    cx: &mut Context,
    main: FileId,
    prelude: Option<FileId>,
    includes: &mut dyn Includes,
) -> context::Result<ir::Module> {
    let input = preprocess::run(cx, main, prelude, includes)?;
    let program = parse::run(cx, input);
    if cx.has_errors() {
        return Err(Reported);
    }
    Ok(lower::run(cx, &program))
}
