//! Shortens integer divisions. On NVIDIA's GPUs each is a long routine, which `ptxas` does not
//! shorten even for a constant divisor.

use smallvec::smallvec;

use crate::ir::{Binary, Builder, Compare, Function, Inst, Op, Type, Value, Values};

/// Replaces division by a constant with multiplication, and divides in 32 bits whenever the
/// operands allow it.
pub fn shorten_divisions(function: &mut Function) {
    if !function.body.any(&mut |inst| division(inst).is_some()) {
        return;
    }
    Builder::rewrite(function, &mut |b, inst| {
        let Division { signed, remainder } = division(inst)?;
        let ty = b.ty(inst.result());
        let dividend = inst.args[0];
        let divisor = inst.args[1];
        let quotient = match b.function.as_constant(divisor) {
            Some(0) => return None,
            Some(bits) if signed => signed_quotient(b, dividend, ty.signed(bits)),
            Some(bits) => unsigned_quotient(b, dividend, bits),
            None => return (ty == Type::I64).then(|| in_words_if_small(b, inst, remainder)),
        };
        if !remainder {
            return Some(smallvec![quotient]);
        }
        let whole = b.binary(Binary::Mul, quotient, divisor);
        Some(smallvec![b.binary(Binary::Sub, dividend, whole)])
    });
}

struct Division {
    signed: bool,
    remainder: bool,
}

fn division(inst: &Inst) -> Option<Division> {
    use Binary::{SDiv, SRem, UDiv, URem};
    let Op::Binary { op: op @ (UDiv | SDiv | URem | SRem), .. } = inst.op else { return None };
    Some(Division { signed: matches!(op, SDiv | SRem), remainder: matches!(op, URem | SRem) })
}

/// Emits a 64-bit division with a 32-bit fast path. Most such divisions are of sizes and ids.
fn in_words_if_small(b: &mut Builder, inst: &Inst, remainder: bool) -> Values {
    let both = b.binary(Binary::Or, inst.args[0], inst.args[1]);
    let high = b.binary_imm(Binary::UShr, both, 32);
    let fits = b.compare_imm(Compare::Eq, high, 0);
    b.begin_if(fits);
    let [dividend, divisor] = [0, 1].map(|index| b.resize(inst.args[index], Type::I32, false));
    let short = b.binary(if remainder { Binary::URem } else { Binary::UDiv }, dividend, divisor);
    let short = b.resize(short, Type::I64, false);
    b.begin_else(&[short]);
    let long = b.value(inst.op.clone(), &inst.args, Type::I64);
    b.end(&[long])
}

/// Divides by a constant, following Granlund and Montgomery, "Division by invariant integers using
/// multiplication".
fn unsigned_quotient(b: &mut Builder, dividend: Value, divisor: u64) -> Value {
    let width = b.ty(dividend).bits();
    let shift = divisor.ilog2();
    let divisor = u128::from(divisor);
    if divisor.is_power_of_two() {
        return b.binary_imm(Binary::UShr, dividend, shift.into());
    }
    let factor = (1 << (width + shift)) / divisor + 1;
    let scaled = if factor * divisor - (1 << (width + shift)) <= 1 << shift {
        b.binary_imm(Binary::UMulHigh, dividend, factor as u64)
    } else {
        // The factor needs one bit more than the type has, so the dividend is added separately.
        let low_bits = (((2 << shift) - divisor) << width) / divisor + 1;
        let high = b.binary_imm(Binary::UMulHigh, dividend, low_bits as u64);
        let rest = b.binary(Binary::Sub, dividend, high);
        let half = b.binary_imm(Binary::UShr, rest, 1);
        b.binary(Binary::Add, high, half)
    };
    b.binary_imm(Binary::UShr, scaled, shift.into())
}

/// The signed form of [`unsigned_quotient`], from the same paper.
fn signed_quotient(b: &mut Builder, dividend: Value, divisor: i64) -> Value {
    let ty = b.ty(dividend);
    let magnitude = u128::from(divisor.unsigned_abs());
    let sign = b.binary_imm(Binary::SShr, dividend, (ty.bits() - 1).into());
    let shift = magnitude.ilog2();
    let quotient = if magnitude.is_power_of_two() {
        let bias = b.binary_imm(Binary::And, sign, magnitude as u64 - 1);
        let biased = b.binary(Binary::Add, dividend, bias);
        b.binary_imm(Binary::SShr, biased, shift.into())
    } else {
        let high = b.binary_imm(
            Binary::SMulHigh,
            dividend,
            ((1 << (ty.bits() + shift)) / magnitude + 1) as u64,
        );
        let scaled = b.binary(Binary::Add, high, dividend);
        let floor = b.binary_imm(Binary::SShr, scaled, shift.into());
        b.binary(Binary::Sub, floor, sign)
    };
    let zero = b.int(ty, 0);
    if divisor < 0 { b.binary(Binary::Sub, zero, quotient) } else { quotient }
}
