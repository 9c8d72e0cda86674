//! The OpenCL C front end.
//!
//! `preprocess` turns files into tokens. `parse` checks them as it reads, and builds a typed tree in which every
//! conversion is spelled out. `lower` writes IR for the kernels and for what they reach, and for nothing else.

mod ast;
mod constant;
mod context;
pub mod includes;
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

use self::context::{Context, Reported};
pub use self::includes::{Includes, NoFiles};
pub use self::options::Options;
use self::preprocess::Preprocessed;
use crate::diagnostic::Diagnostic;
use crate::ir;
use crate::target::Target;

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
    let (module, warnings) = with_tokens(name, source, options, target, includes, |cx, input| {
        let program = parse::run(cx, input);
        if cx.has_errors() { Err(Reported) } else { Ok(lower::run(cx, &program)) }
    })?;
    Ok(Translation { module, warnings })
}

/// Runs the first stage of [`translate`] alone, and counts the tokens.
pub fn preprocess(
    name: &str,
    source: &[u8],
    options: &str,
    target: &Target,
    includes: &mut dyn Includes,
) -> Result<usize, Vec<Diagnostic>> {
    with_tokens(name, source, options, target, includes, |_, input| Ok(input.tokens.len())).map(|(count, _)| count)
}

/// Returns what `finish` makes of them, and the warnings.
fn with_tokens<T>(
    name: &str,
    source: &[u8],
    options: &str,
    target: &Target,
    includes: &mut dyn Includes,
    finish: impl FnOnce(&mut Context, Preprocessed) -> context::Result<T>,
) -> Result<(T, Vec<Diagnostic>), Vec<Diagnostic>> {
    let mut cx = Context::new(Options::parse(options, target).map_err(|error| vec![error])?);
    let too_large = || vec![Diagnostic::error(format!("`{name}` exceeds the limit of 2 GiB of source"))];
    let main = cx.sources.add(name, source).ok_or_else(too_large)?;
    let prelude = match cx.options.directives.as_bytes() {
        [] => None,
        directives => Some(cx.sources.add("<build options>", directives).ok_or_else(too_large)?),
    };
    match preprocess::run(&mut cx, main, prelude, includes).and_then(|input| finish(&mut cx, input)) {
        Ok(made) if !cx.has_errors() => Ok((made, cx.diagnostics)),
        _ => Err(cx.diagnostics),
    }
}
