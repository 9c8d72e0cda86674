//! Legalises types for the GPU back ends: widens operations on narrow integers, and stores pointers
//! as integers.

use smallvec::smallvec;

use crate::ir::{Binary, Builder, Compare, Conversion, Function, Inst, Op, Type, Unary, Value};

/// Afterwards, an i8 or i16 is only moved, resized, or used in operations where no bit of the
/// result depends on a higher bit of an operand. No pointer is loaded or stored.
pub fn widen_narrow_types(function: &mut Function) {
    Builder::rewrite(function, &mut |b, inst| {
        let value = pointer_in_memory(b, inst)
            .or_else(|| narrow_operands(b, inst))
            .or_else(|| narrow_result(b, inst));
        value.map(|value| smallvec![value])
    });
}

fn is_narrow(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16)
}

fn pointer_in_memory(b: &mut Builder, inst: &mut Inst) -> Option<Value> {
    match inst.op {
        Op::Load(_) if b.ty(inst.result()).is_ptr() => {
            let bits = b.value(inst.op.clone(), &inst.args, Type::I64);
            return Some(b.convert(Conversion::IntToPtr, bits, b.ty(inst.result())));
        }
        Op::Store(_) if b.ty(inst.args[1]).is_ptr() => {
            inst.args[1] = b.reinterpret(inst.args[1], Type::I64)
        }
        _ => {}
    }
    None
}

fn widen(b: &mut Builder, value: Value, signed: bool) -> Value {
    match b.function.as_constant(value) {
        Some(bits) if signed => b.int(Type::I32, b.ty(value).signed(bits)),
        Some(bits) => b.constant(Type::I32, bits),
        None => b.resize(value, Type::I32, signed),
    }
}

fn narrow_operands(b: &mut Builder, inst: &mut Inst) -> Option<Value> {
    use Binary::*;
    let ty = inst.args.first().map(|&first| b.ty(first)).filter(|&ty| is_narrow(ty))?;
    let bits = u64::from(ty.bits());
    let signed = match inst.op {
        Op::Unary(Unary::Not) | Op::Binary { op: Add | Sub | Mul | And | Or | Xor, .. } => {
            return None;
        }
        Op::Binary { op, .. } => matches!(op, SMulHigh | SDiv | SRem | SShr | SMin | SMax),
        Op::Compare(op) => matches!(op, Compare::SLt | Compare::SLe),
        Op::Convert(Conversion::SignedToFloat) => true,
        Op::Unary(_) | Op::Convert(Conversion::UnsignedToFloat) | Op::Switch { .. } => false,
        _ => return None,
    };
    for arg in &mut inst.args {
        *arg = widen(b, *arg, signed);
    }
    let a = inst.args[0];
    let wide = match inst.op {
        Op::Unary(op @ Unary::LeadingZeros) => {
            let zeros = b.unary(op, a);
            b.binary_imm(Sub, zeros, 32 - bits)
        }
        Op::Unary(op @ Unary::TrailingZeros) => {
            let bounded = b.binary_imm(Or, a, 1 << bits);
            b.unary(op, bounded)
        }
        Op::Unary(op) => b.unary(op, a),
        Op::Binary { op: UMulHigh | SMulHigh, .. } => {
            let product = b.binary(Mul, a, inst.args[1]);
            b.binary_imm(UShr, product, bits)
        }
        Op::Binary { op: op @ (Shl | UShr | SShr), .. } => {
            let count = match b.function.as_constant(inst.args[1]) {
                Some(count) => b.constant(Type::I32, count % bits),
                None => b.binary_imm(And, inst.args[1], bits - 1),
            };
            b.binary(op, a, count)
        }
        Op::Binary { op, .. } => b.binary(op, a, inst.args[1]),
        _ => return None,
    };
    Some(b.resize(wide, ty, false))
}

fn narrow_result(b: &mut Builder, inst: &Inst) -> Option<Value> {
    let Op::Convert(conversion @ (Conversion::FloatToSigned | Conversion::FloatToUnsigned)) =
        inst.op
    else {
        return None;
    };
    let ty = b.ty(inst.result());
    if !is_narrow(ty) {
        return None;
    }
    let wide = b.convert(conversion, inst.args[0], Type::I32);
    let clamped = if conversion == Conversion::FloatToSigned {
        let highest = ty.mask() >> 1;
        let below = b.binary_imm(Binary::SMin, wide, highest);
        b.binary_imm(Binary::SMax, below, !highest)
    } else {
        b.binary_imm(Binary::UMin, wide, ty.mask())
    };
    Some(b.resize(clamped, ty, false))
}
