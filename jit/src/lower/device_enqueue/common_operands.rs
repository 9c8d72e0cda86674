//! Finds the operands that are the same in every `enqueue` of a child, and so need no room in its
//! records.

use crate::ir::enqueue::operand;
use crate::ir::{FuncId, KernelParamKind, Module, Op, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommonOperand {
    Constant(u64),
    /// The argument that the host passed for this parameter of the root.
    Param(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OperandState {
    Never,
    Always(CommonOperand),
    Varying,
}

/// Returns the common value, if any, of each operand of each child. The module must have one
/// kernel.
pub fn of(module: &Module) -> Vec<Vec<Option<CommonOperand>>> {
    let unseen = |child: &crate::ir::EntryPoint| {
        vec![OperandState::Never; operand::ARGUMENTS + child.signature.params.len()]
    };
    let mut seen: Vec<_> = module.children.iter().map(unseen).collect();
    let mut sites = Vec::new();
    for (index, function) in module.functions.iter().enumerate() {
        function.body.walk(&mut |inst| {
            if let Op::Enqueue(child) = inst.op {
                sites.push((FuncId::new(index), child as usize, &inst.args));
            }
        });
    }
    // Children pass on what they have captured, so this iterates to a fixed point.
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for &(function, child, args) in &sites {
            for (index, &arg) in args.iter().enumerate() {
                let both = match (seen[child][index], origin(module, &seen, function, arg)) {
                    (OperandState::Never, one) | (one, OperandState::Never) => one,
                    (old, new) if old == new => old,
                    _ => OperandState::Varying,
                };
                has_changed |= seen[child][index] != both;
                seen[child][index] = both;
            }
        }
    }
    let common = |seen| if let OperandState::Always(common) = seen { Some(common) } else { None };
    seen.into_iter().map(|operands| operands.into_iter().map(common).collect()).collect()
}

/// Returns what is known so far about an operand of an `enqueue` in this function.
fn origin(
    module: &Module,
    seen: &[Vec<OperandState>],
    function: FuncId,
    value: Value,
) -> OperandState {
    if let Some(bits) = module[function].as_constant(value) {
        return OperandState::Always(CommonOperand::Constant(bits));
    }
    let Some(index) = module[function].params().iter().position(|&param| param == value) else {
        return OperandState::Varying;
    };
    if function == module.kernels[0].function {
        return OperandState::Always(CommonOperand::Param(index));
    }
    match module.children.iter().position(|child| child.function == function) {
        Some(child)
            if !matches!(
                module.children[child].signature.params[index].kind,
                KernelParamKind::Local(_)
            ) =>
        {
            seen[child][operand::ARGUMENTS + index]
        }
        _ => OperandState::Varying,
    }
}
