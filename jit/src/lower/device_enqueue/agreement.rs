//! Finds the operands that are the same in every `enqueue` of a child, and so need no room in its
//! records.

use crate::ir::enqueue::operand;
use crate::ir::{FuncId, Module, Op, ParamKind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreed {
    Constant(u64),
    /// The argument that the host passed for this parameter of the root.
    Param(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen {
    Never,
    Always(Agreed),
    Varying,
}

/// Returns the common value, if any, of each operand of each child. The module must have one
/// kernel.
pub fn of(module: &Module) -> Vec<Vec<Option<Agreed>>> {
    let unseen = |child: &crate::ir::Kernel| {
        vec![Seen::Never; operand::ARGUMENTS + child.signature.params.len()]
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
    while std::mem::take(&mut has_changed) {
        for &(function, child, args) in &sites {
            for (index, &arg) in args.iter().enumerate() {
                let both = match (seen[child][index], origin(module, &seen, function, arg)) {
                    (Seen::Never, one) | (one, Seen::Never) => one,
                    (old, new) if old == new => old,
                    _ => Seen::Varying,
                };
                has_changed |= seen[child][index] != both;
                seen[child][index] = both;
            }
        }
    }
    let agreed = |seen| if let Seen::Always(agreed) = seen { Some(agreed) } else { None };
    seen.into_iter().map(|operands| operands.into_iter().map(agreed).collect()).collect()
}

/// Returns what is known so far about an operand of an `enqueue` in this function.
fn origin(module: &Module, seen: &[Vec<Seen>], function: FuncId, value: Value) -> Seen {
    if let Some(bits) = module[function].as_constant(value) {
        return Seen::Always(Agreed::Constant(bits));
    }
    let Some(index) = module[function].params().iter().position(|&param| param == value) else {
        return Seen::Varying;
    };
    if function == module.kernels[0].function {
        return Seen::Always(Agreed::Param(index));
    }
    match module.children.iter().position(|child| child.function == function) {
        Some(child)
            if !matches!(
                module.children[child].signature.params[index].kind,
                ParamKind::Local(_)
            ) =>
        {
            seen[child][operand::ARGUMENTS + index]
        }
        _ => Seen::Varying,
    }
}
