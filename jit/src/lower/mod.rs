//! Lowerings that every target needs, in their order. What they leave is listed in [`crate::back`].

mod arguments;
mod copies;
mod family;
mod generic;
mod inputs;
mod launch;
mod limits;
mod private_atomics;
mod records;
mod unaligned;
mod uses;

pub(crate) use family::uses_queue;
pub(crate) use records::atomic;

use crate::checks;
use crate::data::Data;
use crate::diagnostic::Diagnostic;
use crate::family::ChildKernel;
use crate::ir::Module;
use crate::layout::Layout;
use crate::observe::{module_pass, pass};
use crate::passes::{check, tidy};
use crate::target::TargetSpec;
use crate::variant::OneDispatch;

/// Takes what [`crate::passes::optimise`] gave, and returns the layout of each kernel.
pub fn run(
    module: &mut Module,
    target: &TargetSpec,
    dispatch: Option<OneDispatch>,
) -> Result<Vec<Layout>, Diagnostic> {
    let own_kernels = module.kernels.len();
    let families = module_pass("family", module, family::run)?;
    if module.checks.are_on() {
        // Only now can a child see the buffers that its pointers lead into.
        module_pass("checks", module, |module| checks::add(module, target, own_kernels));
        module_pass("reports", module, checks::finish);
    }
    let offsets = Data::offsets(module)?;
    let mut layouts = uses::layouts(module, &families);
    limits::check(module, &mut layouts, target)?;
    if !families.is_empty() {
        module_pass("requests", module, family::lower_requests);
    }
    memory(module);
    let needs = module_pass("inputs", module, |module| inputs::pass_down(module, &offsets, target));
    let wanted = module_pass("launch", module, |module| {
        launch::write_prologues(module, &needs, &families, &mut layouts, target, dispatch)
    });
    module.functions.iter_mut().for_each(|function| tidy(function, &module.variables));
    module_pass("arguments", module, |module| {
        arguments::place(module, &wanted, &families, &mut layouts, target)
    })?;
    module.kernels.iter_mut().for_each(|kernel| kernel.signature.params.clear());
    launch::keep_used_variables(module, &mut layouts);
    for layout in &mut layouts {
        layout.checks = module.legend.checks;
    }
    for family in families {
        let child =
            |(index, record): (usize, _)| ChildKernel { layout: layouts[index].clone(), record };
        layouts[family.kernel].children = family.children.zip(family.records).map(child).collect();
    }
    check(module, "lowering launches");
    Ok(layouts)
}

/// Leaves only aligned loads, stores and atomics, each in one space. The interpreter still runs the
/// result.
pub fn memory(module: &mut Module) {
    for function in &mut module.functions {
        pass("copies", function, copies::run);
        pass("unaligned", function, unaligned::run);
    }
    module_pass("generic", module, generic::run);
    module
        .functions
        .iter_mut()
        .for_each(|function| pass("private_atomics", function, private_atomics::run));
    check(module, "lowering memory");
}
