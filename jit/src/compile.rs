//! The way from a verified module to device code.

use crate::diagnostic::Diagnostic;
use crate::ir::{Module, Verified};
use crate::layout::Layout;
use crate::passes::inline::{Barriers, MAX_DEPTH};
use crate::target::{Format, Target};
use crate::{back, lower, passes};

pub struct Compiled {
    pub code: Vec<u8>,
    /// One for each kernel that was asked for.
    pub layouts: Vec<Layout>,
}

/// Compiles the kernels with these indices. Their code expects the module's [`crate::data::Data`].
pub fn compile(module: Verified<'_>, kernels: &[usize], target: &Target) -> Result<Compiled, Diagnostic> {
    with_stack_for(&module, || {
        let (lowered, mut layouts) = lower_for(module, kernels, target)?;
        let code = back::generate(lowered, &layouts, target)?;
        layouts.truncate(kernels.len());
        Ok(Compiled { code, layouts })
    })
}

/// What [`compile`] hands to the back end. The children follow the kernels.
pub fn lower_for(
    module: Verified<'_>,
    kernels: &[usize],
    target: &Target,
) -> Result<(Module, Vec<Layout>), Diagnostic> {
    let barriers = if matches!(target.format, Format::Cpu(_)) { Barriers::Inlined } else { Barriers::MayBeCalled };
    let mut module = passes::optimise(&module, kernels, barriers)?;
    let layouts = lower::run(&mut module, target)?;
    Ok((module, layouts))
}

/// Passes recurse over nested constructs, so this runs them on a larger stack if the thread's may not do.
pub fn with_stack_for<T>(module: &Module, work: impl FnOnce() -> T) -> T {
    const BYTES_PER_LEVEL: usize = if cfg!(debug_assertions) { 32 << 10 } else { 8 << 10 };
    let depths = module.functions.iter().map(|function| function.body.depth() + 1);
    let (deepest, all) = depths.fold((0, 0), |(deepest, all), depth| (depth.max(deepest), all + depth));
    let bytes = (64 + all.min(deepest.max(MAX_DEPTH))) * BYTES_PER_LEVEL;
    stacker::maybe_grow(bytes, bytes, work)
}
