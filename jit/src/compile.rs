//! The way from a verified module to device code.

use crate::checks::{self, CheckLevel, Legend, runaway};
use crate::diagnostic::Diagnostic;
use crate::ir::{Module, Verified};
use crate::layout::Layout;
use crate::observe::{module_pass, stage};
use crate::passes::inline::{Barriers, MAX_DEPTH};
use crate::passes::tuning::Tuning;
use crate::target::{CodeFormat, TargetSpec};
use crate::variant::Variant;
use crate::{back, lower, passes};

pub struct Compiled {
    pub code: Vec<u8>,
    /// One for each kernel that was asked for.
    pub layouts: Vec<Layout>,
    /// What the numbers in a fault record stand for, if the kernels were built with checks.
    pub legend: Option<Box<Legend>>,
}

/// Compiles the kernels with these indices. Their code expects the module's [`crate::data::Data`].
pub fn compile(
    module: Verified<'_>,
    kernels: &[usize],
    target: &TargetSpec,
) -> Result<Compiled, Diagnostic> {
    compile_variant(module, kernels, target, &Variant::default())
}

/// Any variant but the default is for one kernel.
pub fn compile_variant(
    module: Verified<'_>,
    kernels: &[usize],
    target: &TargetSpec,
    variant: &Variant,
) -> Result<Compiled, Diagnostic> {
    with_stack_for(&module, || {
        let (lowered, mut layouts) = lower_variant(module, kernels, target, variant)?;
        let legend = lowered.checks.are_on().then(|| Box::new(lowered.legend.clone()));
        let code = stage("generate", || back::generate(lowered, &layouts, target))?;
        layouts.truncate(kernels.len());
        Ok(Compiled { code, layouts, legend })
    })
}

/// What [`compile`] hands to the back end. The children follow the kernels.
pub fn lower_for(
    module: Verified<'_>,
    kernels: &[usize],
    target: &TargetSpec,
) -> Result<(Module, Vec<Layout>), Diagnostic> {
    lower_variant(module, kernels, target, &Variant::default())
}

/// What all variants start from.
pub(crate) fn optimise_for(
    module: &Module,
    kernels: &[usize],
    target: &TargetSpec,
) -> Result<Module, Diagnostic> {
    let checks_accesses = module.checks.level != CheckLevel::Off;
    let may_fault = checks_accesses || checks::has_faults(module);
    // After a fault, a group can only return together from the kernel's own function.
    let inlines_barriers = may_fault || matches!(target.format, CodeFormat::Cpu(_));
    let barriers = if inlines_barriers { Barriers::Inlined } else { Barriers::MayBeCalled };
    checks::validate(module.checks, target)?;
    let mut module = stage("optimise", || passes::optimise(module, kernels, barriers))?;
    if may_fault {
        module_pass("inline_loops", &mut module, runaway::inline_deciding_calls);
    }
    if may_fault && !checks_accesses {
        module_pass("runaway", &mut module, |module| {
            runaway::end_loops(module, target).write(module, target)
        });
    }
    // Families get theirs while they are lowered.
    if module.checks.are_on() && !lower::uses_queue(&module) {
        stage("check", || {
            module_pass("checks", &mut module, |module| checks::add(module, target, kernels.len()))
        });
    }
    Ok(module)
}

fn lower_variant(
    module: Verified<'_>,
    kernels: &[usize],
    target: &TargetSpec,
    variant: &Variant,
) -> Result<(Module, Vec<Layout>), Diagnostic> {
    let mut module = optimise_for(&module, kernels, target)?;
    let tuning = Tuning::of(&target.format);
    if *variant != Variant::default() && (kernels.len() != 1 || !module.children.is_empty()) {
        return Err(Diagnostic::error("a kernel that enqueues children has only its general code"));
    }
    if !kernels.is_empty() {
        stage("specialise", || {
            variant.fold_into(&mut module);
            passes::drop_needless_checks(&mut module);
            runaway::drop_if_needless(&mut module);
            tuning.unroll(&mut module);
            runaway::settle(&mut module);
            module_pass("align", &mut module, |module| variant.mark_accesses(module));
        });
    }
    let layouts = stage("lower", || lower::run(&mut module, target, variant.dispatch))?;
    stage("tune", || tuning.finish(&mut module));
    Ok((module, layouts))
}

/// Passes recurse over nested constructs, so this runs them on a larger stack if the thread's may
/// not do.
pub fn with_stack_for<T>(module: &Module, work: impl FnOnce() -> T) -> T {
    const BYTES_PER_LEVEL: usize = if cfg!(debug_assertions) { 32 << 10 } else { 8 << 10 };
    let depths = module.functions.iter().map(|function| function.body.depth() + 1);
    let (deepest, all) =
        depths.fold((0, 0), |(deepest, all), depth| (depth.max(deepest), all + depth));
    let bytes = (64 + all.min(deepest.max(MAX_DEPTH))) * BYTES_PER_LEVEL;
    stacker::maybe_grow(bytes, bytes, work)
}
