//! Lowerings that every target needs, in their order. What they leave is listed in [`crate::back`].

mod arguments;
mod copies;
mod generic;
mod inputs;
mod launch;
mod limits;
mod private_atomics;
mod records;
mod unaligned;
mod uses;

use crate::data::Data;
use crate::diagnostic::Diagnostic;
use crate::ir::Module;
use crate::layout::Layout;
use crate::passes::{check, tidy};
use crate::target::Target;

/// Takes what [`crate::passes::optimise`] gave, and returns the layout of each kernel.
pub fn run(module: &mut Module, target: &Target) -> Result<Vec<Layout>, Diagnostic> {
    let offsets = Data::offsets(module)?;
    let mut layouts = uses::layouts(module);
    limits::check(module, &mut layouts, target)?;
    memory(module);
    let needs = inputs::pass_down(module, &offsets);
    let wanted = launch::write_prologues(module, &needs, &mut layouts, target);
    module.functions.iter_mut().for_each(|function| tidy(function, &module.variables));
    for ((kernel, layout), wanted) in module.kernels.iter().zip(&mut layouts).zip(wanted) {
        arguments::place(&mut module.functions[kernel.function.index()], &kernel.signature, &wanted, layout, target)?;
    }
    module.kernels.iter_mut().for_each(|kernel| kernel.signature.params.clear());
    launch::keep_used_variables(module, &mut layouts);
    check(module, "lowering launches");
    Ok(layouts)
}

/// Leaves only aligned loads, stores and atomics, each in one space. The interpreter still runs the result.
pub fn memory(module: &mut Module) {
    for function in &mut module.functions {
        copies::run(function);
        unaligned::run(function);
    }
    generic::run(module);
    module.functions.iter_mut().for_each(private_atomics::run);
    check(module, "lowering memory");
}
