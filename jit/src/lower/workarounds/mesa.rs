//! Works around bugs in Mesa 22's compiler for SPIR-V.

use smallvec::smallvec;

use crate::ir::{Binary, Builder, Compare, Conversion, Function, Inst, Op, Type, Value};

pub fn avoid_mesa_bugs(function: &mut Function) {
    // By value, whether anything other than address arithmetic uses it.
    let mut is_examined = vec![false; function.value_count()];
    function.body.walk(&mut |inst| {
        if !matches!(
            inst.op,
            Op::Offset
                | Op::Binary { op: Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl, .. }
        ) {
            for arg in &inst.args {
                is_examined[arg.index()] = true;
            }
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

/// Sign-extends to 64 bits by computing each half. Mesa 22 gets the sign of an extended value wrong
/// when comparing it with a constant, even in comparisons that it derives from a shift or a mask.
/// Indices keep the instruction, which GPUs merge into their addresses.
fn extend_by_halves(b: &mut Builder, inst: &Inst) -> Option<Value> {
    if b.ty(inst.result()) != Type::I64 {
        return None;
    }
    let low = b.resize(inst.args[0], Type::I32, true);
    let high = b.binary_imm(Binary::SShr, low, 31);
    let [low, high] = [low, high].map(|half| b.resize(half, Type::I64, false));
    let high = b.binary_imm(Binary::Shl, high, 32);
    Some(b.binary(Binary::Or, low, high))
}

/// Corrects the sign of a zero result. Mesa 22 drops the zero of `x + 0` and of `0 - x` in every
/// mode, and so gives -0 for +0.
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
