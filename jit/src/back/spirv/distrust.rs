//! Rewrites what drivers may get wrong, or are known to.

use smallvec::smallvec;

use crate::back::lavapipe::hide_zeros_from_division;
use crate::back::undefined::fuse_in_software;
use crate::ir::{Binary, Builder, Compare, Conversion, Function, Inst, Op, Type, Value};
use crate::target::SpirVTarget;

pub fn rewrite(function: &mut Function, target: &SpirVTarget) {
    fuse_in_software(function, |ty| {
        super::float_features(target, ty).khr_fma || super::float_features(target, ty).fused_fma
    });
    if target.lavapipe {
        hide_zeros_from_division(function);
    }
    let mut is_examined = vec![false; function.value_count()];
    function.body.walk(&mut |inst| {
        if !matches!(
            inst.op,
            Op::Offset
                | Op::Binary { op: Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl, .. }
        ) {
            inst.args.iter().for_each(|arg| is_examined[arg.index()] = true);
        }
    });
    Builder::rewrite(function, &mut |b, inst| {
        let value = match inst.op {
            Op::Convert(Conversion::SignExtend) if is_examined[inst.result().index()] => {
                extend_by_halves(b, inst)
            }
            Op::Binary { op: Binary::FAdd | Binary::FSub, .. } => add_zero(b, inst),
            _ => None,
        };
        value.map(|value| smallvec![value])
    });
}

/// Mesa 22 gets the sign of an extended value wrong when it compares that with a constant, also
/// where it has made the comparison itself, of a shift or a mask. Indices keep the instruction,
/// which GPUs merge into their addresses.
fn extend_by_halves(b: &mut Builder, inst: &Inst) -> Option<Value> {
    (b.ty(inst.result()) == Type::I64).then(|| {
        let low = b.resize(inst.args[0], Type::I32, true);
        let high = b.binary_imm(Binary::SShr, low, 31);
        let [low, high] = [low, high].map(|half| b.resize(half, Type::I64, false));
        let high = b.binary_imm(Binary::Shl, high, 32);
        b.binary(Binary::Or, low, high)
    })
}

/// Mesa 22 drops `x + 0` and the zero of `0 - x`, whatever the mode, and so leaves a zero with the
/// wrong sign.
fn add_zero(b: &mut Builder, inst: &Inst) -> Option<Value> {
    let operands =
        if inst.op == Op::binary(Binary::FSub) { &inst.args[..1] } else { &inst.args[..] };
    let &zero = operands.iter().find(|&&operand| b.function.as_constant(operand) == Some(0))?;
    let sum = b.value(inst.op.clone(), &inst.args, b.ty(zero));
    let ty = b.ty(zero).as_int();
    let bits = b.reinterpret(sum, ty);
    let is_negative_zero = b.compare_imm(Compare::Eq, bits, 1 << (ty.bits() - 1));
    let cleared = b.constant(ty, 0);
    let bits = b.select(is_negative_zero, cleared, bits);
    Some(b.reinterpret(bits, b.ty(zero)))
}
