//! Queries on the call graph of a verified module.

use crate::ir::call_graph::reachable;
use crate::ir::{FuncId, Inst, Module, Op};

/// Returns every function, each after all its callees.
pub fn bottom_up(module: &Module) -> Vec<FuncId> {
    reached_from(module, (0..module.functions.len()).map(FuncId::new))
}

/// Returns the roots and all that they call, each after all its callees.
pub fn reached_from(module: &Module, roots: impl IntoIterator<Item = FuncId>) -> Vec<FuncId> {
    reachable(module, roots).expect("verified modules have no recursion")
}

/// Returns for each function whether it, or anything that it calls, has an instruction that passes
/// the test.
pub fn transitively_holds(module: &Module, mut test: impl FnMut(&Inst) -> bool) -> Vec<bool> {
    let mut found = vec![false; module.functions.len()];
    for id in bottom_up(module) {
        found[id.index()] = module[id].body.any(&mut |inst| {
            test(inst) || matches!(inst.op, Op::Call(callee) if found[callee.index()])
        });
    }
    found
}
