//! The call graph of a module that may not have been verified yet.

use super::{FuncId, Function, Module, Op};

/// Returns the callee of each call in the function.
pub fn callees(function: &Function) -> Vec<FuncId> {
    let mut callees = Vec::new();
    function.body.walk(&mut |inst| {
        if let Op::Call(callee) = inst.op {
            callees.push(callee);
        }
    });
    callees
}

/// Returns every function, each after all its callees. The error is a recursive function.
pub fn callees_first(module: &Module) -> Result<Vec<FuncId>, FuncId> {
    reachable(module, (0..module.functions.len()).map(FuncId::new))
}

/// As [`callees_first`], for the roots and all that they call.
pub fn reachable(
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
