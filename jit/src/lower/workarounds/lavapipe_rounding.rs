//! Rounds doubles to whole numbers with integer arithmetic. Lavapipe rounds them wrongly once their
//! vector is wider than the processor's: it leaves those beyond 2^24 unchanged.

use smallvec::smallvec;

use crate::ir::{Binary, Builder, Compare, FloatFormat, Function, Op, Type, Unary, Value};

const FRACTION_BITS: u64 = FloatFormat::F64.mantissa_bits() as u64;
const SIGN: u64 = FloatFormat::F64.sign_mask();

pub fn round_in_integers(function: &mut Function) {
    Builder::rewrite(function, &mut |b, inst| match inst.op {
        Op::Unary(op @ (Unary::Floor | Unary::Ceil | Unary::RoundToZero | Unary::RoundToEven)) => {
            match b.ty(inst.args[0]).expect_float() {
                FloatFormat::F16 | FloatFormat::BF16 | FloatFormat::F32 => None,
                FloatFormat::F64 => Some(smallvec![round(b, op, inst.args[0])]),
            }
        }
        _ => None,
    });
}

fn round(b: &mut Builder, op: Unary, x: Value) -> Value {
    let [zero, half, one, all_whole] = [0.0, 0.5, 1.0, (1u64 << FRACTION_BITS) as f64]
        .map(|number: f64| b.constant(Type::I64, number.to_bits()));
    let bits = b.reinterpret(x, Type::I64);
    let sign = b.binary_imm(Binary::And, bits, SIGN);
    let size = b.binary_imm(Binary::And, bits, !SIGN);
    let exponent = b.binary(Binary::Sub, size, one);
    let exponent = b.binary_imm(Binary::UShr, exponent, FRACTION_BITS);
    let unit = b.constant(Type::I64, 1 << FRACTION_BITS);
    let unit = b.binary(Binary::UShr, unit, exponent);
    let fraction = b.binary_imm(Binary::Sub, unit, 1);

    // `addend` is added before the fraction is cut off. `most_for_zero` is the greatest magnitude
    // that still rounds to zero.
    let (addend, most_for_zero) = match op {
        Unary::RoundToZero => (zero, one),
        Unary::RoundToEven => {
            let last = b.binary(Binary::And, size, unit);
            let is_odd = b.compare(Compare::Ne, last, zero);
            let tie = b.binary_imm(Binary::UShr, unit, 1);
            let below_tie = b.binary_imm(Binary::UShr, fraction, 1);
            (b.select(is_odd, tie, below_tie), half)
        }
        _ => {
            let grows =
                b.compare(if op == Unary::Floor { Compare::Ne } else { Compare::Eq }, sign, zero);
            (b.select(grows, fraction, zero), b.select(grows, zero, one))
        }
    };
    let sum = b.binary(Binary::Add, size, addend);
    let kept = b.binary_imm(Binary::Xor, fraction, u64::MAX);
    let middling = b.binary(Binary::And, sum, kept);
    let reaches_one = b.compare(Compare::ULt, most_for_zero, size);
    let small = b.select(reaches_one, one, zero);
    let is_small = b.compare(Compare::ULt, size, one);
    let rounded = b.select(is_small, small, middling);
    let is_whole = b.compare(Compare::ULe, all_whole, size);
    let rounded = b.select(is_whole, size, rounded);
    let bits = b.binary(Binary::Or, rounded, sign);
    b.reinterpret(bits, Type::F64)
}
