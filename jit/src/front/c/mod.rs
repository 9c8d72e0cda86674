//! The front end for OpenCL C and CUDA C.
//!
//! `preprocess` turns files into tokens. `parse` type-checks as it reads, and builds a typed tree
//! in which every conversion is explicit. `link` joins several files in that tree. `lower` writes
//! IR for the kernels and what they reach, and for nothing else.

mod ast;
mod constant;
mod context;
mod cpp_lexer;
mod cuda;
mod cuda_options;
pub(super) mod images;
pub mod includes;
mod int128;
mod kernel_name;
mod lexer;
mod link;
mod literal;
mod lower;
mod option_words;
mod options;
mod parse;
mod preprocess;
mod source;
mod symbol;
mod token;
mod types;
mod warning;

use petrary_target::target::{CodeFormat, TargetSpec};

use self::ast::TypedAst;
use self::context::{FrontContext, Reported};
pub use self::includes::{Includes, NoFiles};
pub use self::kernel_name::normalise_kernel_name;
pub use self::options::{BuildOptions, Dialect};
use self::preprocess::Preprocessed;
use crate::diagnostic::Diagnostic;
use crate::ir;
use crate::observe::stage;

/// The result of a successful translation.
pub struct Translation {
    pub module: ir::Module,
    pub warnings: Vec<Diagnostic>,
}

/// A file that is compiled on its own, under its OpenCL build options.
pub struct SourceInput<'a> {
    pub name: &'a str,
    pub source: &'a [u8],
    pub options: &'a str,
    pub includes: &'a mut dyn Includes,
}

/// A result whose error holds all diagnostics of the run: errors, warnings and notes.
type FrontResult<T> = Result<T, Vec<Diagnostic>>;

/// Translates a program of one file.
pub fn translate(
    name: &str,
    source: &[u8],
    options: &str,
    target: &TargetSpec,
    includes: &mut dyn Includes,
) -> FrontResult<Translation> {
    translate_linked(&mut [SourceInput { name, source, options, includes }], target)
}

/// Translates and links files that may use each other's functions and variables. `inputs` must not
/// be empty.
pub fn translate_linked(
    inputs: &mut [SourceInput<'_>],
    target: &TargetSpec,
) -> FrontResult<Translation> {
    let (module, warnings) = with_context(inputs, target, |cx, inputs| {
        let program = parse_and_link(cx, inputs, target)?;
        let mut module = stage("write IR", || lower::run(cx, &program));
        module.keeps_lines = cx
            .earlier_options
            .iter()
            .chain([&cx.options])
            .any(|options| keeps_lines(options, target));
        module.checks = cx
            .earlier_options
            .iter()
            .fold(cx.options.checks, |all, options| all.and(options.checks));
        if module.keeps_lines {
            for input in inputs {
                input.includes.note_name_use();
            }
        }
        Ok(module)
    })?;
    Ok(Translation { module, warnings })
}

/// Returns whether the generated code should carry source line information, which only PTX can.
pub fn keeps_lines(options: &BuildOptions, target: &TargetSpec) -> bool {
    options.debug && matches!(target.format, CodeFormat::Ptx { .. })
}

/// Checks files that will be linked with others later, and returns the warnings.
pub fn check(inputs: &mut [SourceInput<'_>], target: &TargetSpec) -> FrontResult<Vec<Diagnostic>> {
    with_context(inputs, target, |cx, inputs| parse_and_link(cx, inputs, target))
        .map(|(_, warnings)| warnings)
}

/// Runs the first stage of [`translate`] alone, and counts the tokens.
pub fn preprocess(
    name: &str,
    source: &[u8],
    options: &str,
    target: &TargetSpec,
    includes: &mut dyn Includes,
) -> FrontResult<usize> {
    let inputs = &mut [SourceInput { name, source, options, includes }];
    with_context(inputs, target, |cx, inputs| preprocess_file(cx, &mut inputs[0]))
        .map(|(input, _)| input.tokens.len())
}

/// Runs `work` in a new context, and returns its result with the warnings.
fn with_context<T>(
    inputs: &mut [SourceInput<'_>],
    target: &TargetSpec,
    work: impl FnOnce(&mut FrontContext, &mut [SourceInput<'_>]) -> context::Result<T>,
) -> FrontResult<(T, Vec<Diagnostic>)> {
    let mut cx = FrontContext::new(
        BuildOptions::parse(inputs[0].options, target).map_err(|error| vec![error])?,
    );
    match work(&mut cx, inputs) {
        Ok(result) if !cx.has_errors() => Ok((result, cx.diagnostics)),
        _ => Err(cx.diagnostics),
    }
}

/// Preprocesses, parses and links the files.
fn parse_and_link(
    cx: &mut FrontContext,
    inputs: &mut [SourceInput<'_>],
    target: &TargetSpec,
) -> context::Result<TypedAst> {
    let mut program = TypedAst::default();
    for (index, input) in inputs.iter_mut().enumerate() {
        if index > 0 {
            let options = BuildOptions::parse(input.options, target)
                .map_err(|error| cx.report_unlocated(error))?;
            cx.earlier_options.push(std::mem::replace(&mut cx.options, options));
        }
        let tokens = stage("preprocess", || preprocess_file(cx, input))?;
        program = stage("check", || match cx.options.dialect {
            Dialect::OpenCl => parse::run(cx, tokens, program),
            Dialect::Cuda => cuda::run(cx, tokens, program),
        });
    }
    if inputs.len() > 1 && !cx.has_errors() {
        stage("link", || link::run(cx, &mut program));
    }
    for function in &mut program.functions {
        function.body = function.body.or(function.builtin_body);
    }
    if cx.has_errors() { Err(Reported) } else { Ok(program) }
}

fn preprocess_file(
    cx: &mut FrontContext,
    input: &mut SourceInput<'_>,
) -> context::Result<Preprocessed> {
    cx.sources.keeps_trigraphs = cx.options.is_cuda();
    let main = cx
        .sources
        .add(input.name, input.source)
        .map_err(|reason| cx.report_unlocated(Diagnostic::error(reason)))?;
    let prelude = match cx.options.directives.as_bytes() {
        [] => None,
        directives => {
            let added = cx.sources.add("<build options>", directives);
            Some(added.map_err(|reason| cx.report_unlocated(Diagnostic::error(reason)))?)
        }
    };
    preprocess::run(cx, main, prelude, input.includes)
}
