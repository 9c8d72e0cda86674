//! The rewrites that only WGSL needs.

use petrary_target::target::WgslTarget;

use crate::ir::{Builder, Compare, Function, Op, Type};

/// Renumbers the memories that share a binding, and gives 64-bit switches a 32-bit selector.
pub fn adapt_to_wgsl(function: &mut Function, target: &WgslTarget) {
    Builder::rewrite(function, &mut |b, inst| {
        match &mut inst.op {
            Op::Binding(number) => {
                *number = target.slots.get(*number as usize).copied().unwrap_or(*number)
            }
            Op::Switch { cases, .. } if b.ty(inst.args[0]) == Type::I64 => {
                let mut found = b.int(Type::I32, -1);
                for (number, (value, _)) in (0..).zip(cases) {
                    let is_this = b.compare_imm(Compare::Eq, inst.args[0], *value);
                    let this = b.constant(Type::I32, number);
                    found = b.select(is_this, this, found);
                    *value = number;
                }
                inst.args[0] = found;
            }
            _ => {}
        }
        None
    });
}
