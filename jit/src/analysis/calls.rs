//! The call graph.

use crate::ir::{FuncId, Function, Inst, Module, Op};

/// One entry for each call.
pub fn callees(function: &Function) -> Vec<FuncId> {
    let mut callees = Vec::new();
    function.body.walk(&mut |inst| {
        if let Op::Call(callee) = inst.op {
            callees.push(callee);
        }
    });
    callees
}

/// Every function, each after all that it calls; or one that is recursive.
pub fn callees_first(module: &Module) -> Result<Vec<FuncId>, FuncId> {
    reachable(module, (0..module.functions.len()).map(FuncId::new))
}

/// As [`callees_first`], for the roots and what they reach.
fn reachable(
    module: &Module,
    roots: impl IntoIterator<Item = FuncId>,
) -> Result<Vec<FuncId>, FuncId> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Done,
    }
    let mut visits = vec![Visit::New; module.functions.len()];
    let mut order = Vec::new();
    for root in roots {
        let mut stack = vec![(root, false)];
        while let Some((function, leaving)) = stack.pop() {
            match (visits[function.index()], leaving) {
                (Visit::New, _) => {
                    visits[function.index()] = Visit::Open;
                    stack.push((function, true));
                    stack.extend(
                        callees(&module[function]).into_iter().rev().map(|callee| (callee, false)),
                    );
                }
                (Visit::Open, true) => {
                    visits[function.index()] = Visit::Done;
                    order.push(function);
                }
                (Visit::Open, false) => return Err(function),
                (Visit::Done, _) => {}
            }
        }
    }
    Ok(order)
}

/// The order of [`callees_first`], for a module that has been verified.
pub fn bottom_up(module: &Module) -> Vec<FuncId> {
    reached_from(module, (0..module.functions.len()).map(FuncId::new))
}

/// As [`bottom_up`], for the roots and what they reach.
pub fn reached_from(module: &Module, roots: impl IntoIterator<Item = FuncId>) -> Vec<FuncId> {
    reachable(module, roots).expect("verified modules have no recursion")
}

/// For each function, whether it or anything that it calls has an instruction that passes the test.
pub fn reaches(module: &Module, mut test: impl FnMut(&Inst) -> bool) -> Vec<bool> {
    let mut found = vec![false; module.functions.len()];
    for id in bottom_up(module) {
        found[id.index()] = module[id].body.any(&mut |inst| {
            test(inst) || matches!(inst.op, Op::Call(callee) if found[callee.index()])
        });
    }
    found
}
