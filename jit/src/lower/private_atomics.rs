//! Turns atomics on private memory into ordinary accesses, since no other work-item can see it.
//! Generic pointers give rise to them.

use crate::ir::{AtomicOp, Builder, Compare, Function, Inst, Op, Space, Type, Values};

pub fn run(function: &mut Function) {
    if !function.body.any(&mut |inst| private_atomic(function, inst).is_some()) {
        return;
    }
    Builder::rewrite(function, &mut |builder, inst| {
        let op = private_atomic(&builder.function, inst)?;
        let pointer = inst.args[0];
        let before: Values =
            inst.results.iter().map(|&result| builder.load(pointer, builder.ty(result))).collect();
        let after = match (op, op.binary()) {
            (_, Some(binary)) => builder.binary(binary, before[0], inst.args[1]),
            (AtomicOp::Load, _) => return Some(before),
            (AtomicOp::CompareExchange, _) => {
                let is_expected = builder.compare(Compare::Eq, before[0], inst.args[1]);
                builder.select(is_expected, inst.args[2], before[0])
            }
            _ => inst.args[1],
        };
        builder.store(pointer, after);
        Some(before)
    });
}

fn private_atomic(function: &Function, inst: &Inst) -> Option<AtomicOp> {
    match inst.op {
        Op::Atomic { op, .. } if function.ty(inst.args[0]) == Type::Ptr(Space::Private) => Some(op),
        _ => None,
    }
}
