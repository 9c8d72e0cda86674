//! Turns atomics on private memory into ordinary accesses, since no other work-item can see it.
//! Generic pointers give rise to them.

use crate::ir::{AtomicOp, Builder, Compare, Function, Inst, Op, Space, Type, Value, Values};

pub fn run(function: &mut Function) {
    if !function.body.any(&mut |inst| private_atomic(function, inst).is_some()) {
        return;
    }
    Builder::rewrite(function, &mut |builder, inst| {
        let op = private_atomic(&builder.function, inst)?;
        let pointer = inst.args[0];
        let before: Values =
            inst.results.iter().map(|&result| builder.load(pointer, builder.ty(result))).collect();
        let after = match before[..] {
            _ if op == AtomicOp::Load => return Some(before),
            [before] => updated_value(builder, op, before, &inst.args[1..]),
            _ => inst.args[1],
        };
        builder.store(pointer, after);
        Some(before)
    });
}

/// Writes the value that an atomic other than a load leaves in memory.
pub fn updated_value(
    builder: &mut Builder,
    op: AtomicOp,
    before: Value,
    operands: &[Value],
) -> Value {
    match (op.binary(), operands) {
        (Some(binary), _) => builder.binary(binary, before, operands[0]),
        (None, &[expected, new]) => {
            let is_expected = builder.compare(Compare::Eq, before, expected);
            builder.select(is_expected, new, before)
        }
        (None, _) => operands[0],
    }
}

fn private_atomic(function: &Function, inst: &Inst) -> Option<AtomicOp> {
    match inst.op {
        Op::Atomic { op, .. } if function.ty(inst.args[0]) == Type::Ptr(Space::Private) => Some(op),
        _ => None,
    }
}
