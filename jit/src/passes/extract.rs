//! Cuts a module down to what some kernels need.

use crate::analysis::calls::reached_from;
use crate::ir::{FuncId, Function, Kernel, Module, Op};

/// A module with these kernels, in which callees come before their callers, and nothing calls a kernel's function. All
/// variables stay, since their places in memory are the same for every kernel.
pub fn extract(module: &Module, kernels: &[usize]) -> Module {
    let kernels: Vec<_> = kernels.iter().map(|&index| module.kernels[index].clone()).collect();
    let order = needed(module, &kernels);
    let functions = order.iter().map(|&id| module[id].clone()).collect();
    let mut extracted = Module { files: module.files.clone(), variables: module.variables.clone(), functions, kernels };
    renumber(&mut extracted, &order, module.functions.len());

    let mut is_taken = vec![false; order.len()];
    for callee in extracted.functions.iter().flat_map(crate::analysis::calls::callees) {
        is_taken[callee.index()] = true;
    }
    for index in 0..extracted.kernels.len() {
        let id = extracted.kernels[index].function;
        if std::mem::replace(&mut is_taken[id.index()], true) {
            extracted.kernels[index].function = extracted.add_function(extracted[id].clone());
        }
    }
    extracted
}

/// Deletes the functions that no kernel reaches.
pub fn drop_unreachable(module: &mut Module) {
    let order = needed(module, &module.kernels);
    let mut old = std::mem::take(&mut module.functions);
    module.functions = order.iter().map(|id| std::mem::replace(&mut old[id.index()], Function::new(""))).collect();
    renumber(module, &order, old.len());
}

fn needed(module: &Module, kernels: &[Kernel]) -> Vec<FuncId> {
    reached_from(module, kernels.iter().map(|kernel| kernel.function))
}

/// `order` gives the old number of each function.
fn renumber(module: &mut Module, order: &[FuncId], old_count: usize) {
    let mut numbers = vec![FuncId(0); old_count];
    order.iter().enumerate().for_each(|(new, old)| numbers[old.index()] = FuncId::new(new));
    for function in &mut module.functions {
        function.body.walk_mut(&mut |inst| {
            if let Op::Call(callee) = &mut inst.op {
                *callee = numbers[callee.index()];
            }
        });
    }
    module.kernels.iter_mut().for_each(|kernel| kernel.function = numbers[kernel.function.index()]);
}
