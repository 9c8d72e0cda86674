//! Extracts the functions that some kernels need from a module.

use indexmap::IndexSet;

use crate::analysis::calls::reached_from;
use crate::ir::{EntryPoint, FuncId, Function, Module, Op};

/// Returns a module with these kernels and their children. In it, callees come before their
/// callers, and nothing calls the function of a kernel or a child. All variables stay, since their
/// addresses are the same for every kernel.
pub fn extract(module: &Module, kernels: &[usize]) -> Module {
    let kernels: Vec<_> = kernels.iter().map(|&index| module.kernels[index].clone()).collect();
    let (order, reached) = needed(module, &kernels);
    let functions = order.iter().map(|&id| module[id].renumbered()).collect();
    let files = module.files.clone();
    let variables = module.variables.clone();
    let exported = module.exported.clone();
    let children = module.children.clone();
    let slot_names = if module.checks.are_on() { module.slot_names.clone() } else { Vec::new() };
    let mut extracted =
        Module { files, variables, exported, functions, kernels, children, slot_names, ..*module };
    renumber(&mut extracted, &order, module.functions.len(), &reached);

    // An entry whose function is also called, or serves another entry, gets a copy.
    let mut is_taken = vec![false; order.len()];
    for callee in extracted.functions.iter().flat_map(crate::ir::call_graph::callees) {
        is_taken[callee.index()] = true;
    }
    let Module { functions, kernels, children, .. } = &mut extracted;
    for entry in kernels.iter_mut().chain(children) {
        let is_shared = std::mem::replace(&mut is_taken[entry.function.index()], true);
        if is_shared {
            functions.push(functions[entry.function.index()].clone());
            entry.function = FuncId::new(functions.len() - 1);
        }
    }
    extracted
}

/// Deletes the functions and children that no kernel reaches.
pub fn drop_unreachable(module: &mut Module) {
    let (order, children) = needed(module, &module.kernels);
    let mut old = std::mem::take(&mut module.functions);
    module.functions =
        order.iter().map(|id| std::mem::replace(&mut old[id.index()], Function::new(""))).collect();
    renumber(module, &order, old.len(), &children);
}

/// Returns the functions that the kernels need, callees first, and the indices of their children.
fn needed(module: &Module, kernels: &[EntryPoint]) -> (Vec<FuncId>, IndexSet<u32>) {
    let mut roots: Vec<_> = kernels.iter().map(|kernel| kernel.function).collect();
    let mut children = IndexSet::new();
    let mut unread = if module.children.is_empty() { Vec::new() } else { roots.clone() };
    let mut is_read = vec![false; module.functions.len()];
    while let Some(id) = unread.pop() {
        if is_read[id.index()] {
            continue;
        }
        is_read[id.index()] = true;
        module[id].body.walk(&mut |inst| match inst.op {
            Op::Call(callee) => unread.push(callee),
            Op::Enqueue(child) => {
                let is_new = children.insert(child);
                if is_new {
                    let function = module.children[child as usize].function;
                    roots.push(function);
                    unread.push(function);
                }
            }
            _ => {}
        });
    }
    (reached_from(module, roots), children)
}

/// Updates all references to functions and children. `order` gives the old number of each function,
/// and `children` that of each remaining child.
fn renumber(module: &mut Module, order: &[FuncId], old_count: usize, children: &IndexSet<u32>) {
    let mut numbers = vec![FuncId(0); old_count];
    for (new, old) in order.iter().enumerate() {
        numbers[old.index()] = FuncId::new(new);
    }
    for function in &mut module.functions {
        function.body.walk_mut(&mut |inst| match &mut inst.op {
            Op::Call(callee) => *callee = numbers[callee.index()],
            Op::Enqueue(child) => {
                *child = children.get_index_of(child).expect("it was reached") as u32
            }
            _ => {}
        });
    }
    module.children = children.iter().map(|&old| module.children[old as usize].clone()).collect();
    for entry in module.entries_mut() {
        entry.function = numbers[entry.function.index()];
    }
}
