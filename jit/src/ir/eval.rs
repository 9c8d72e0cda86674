//! Evaluates arithmetic on bits. The interpreter and constant folding both use it, so they cannot
//! disagree.

use super::{Binary, Compare, Conversion, FloatFormat, Op, Quick, Type, Unary};

/// Returns the result of an arithmetic instruction whose first operand has the type `from`. Returns
/// `None` for any other instruction, and for `space_cast`. Pointers count as integers.
pub fn evaluate(op: &Op, from: Type, to: Type, args: &[u64]) -> Option<u64> {
    let bits = match (op, args) {
        (&Op::Unary(op), &[a]) => unary(op, from, a),
        (&Op::Binary { op, .. }, &[a, b]) => binary(op, from, a, b),
        (&Op::Compare(op), &[a, b]) => u64::from(compare(op, from, a, b)),
        (&Op::Convert(conversion), &[a]) => convert(conversion, from, to, a)?,
        (Op::Fma | Op::MulAdd, &[a, b, c]) => fma(from.expect_float(), [a, b, c]),
        (&Op::Quick(op), &[a, ref more @ ..]) => quick(op, a, more.first().copied().unwrap_or(0)),
        (Op::Select, &[condition, a, b]) => [b, a][condition as usize],
        _ => return None,
    };
    Some(bits & to.mask())
}

/// Returns the number that a constant of a float type stands for.
pub fn float(ty: Type, bits: u64) -> f64 {
    ty.expect_float().decode(bits)
}

/// Rounds the result of one basic operation, which was computed in f64, to the type.
fn float_bits(ty: Type, value: f64) -> u64 {
    let format = ty.expect_float();
    match format {
        // An f64 has more than twice the digits of an f32, so rounding twice does no harm.
        FloatFormat::F16 | FloatFormat::BF16 | FloatFormat::F32 | FloatFormat::F64 => {
            format.encode(value)
        }
    }
}

/// Computes `a * b + c` in the format itself, since going through f64 would round twice.
fn fma(format: FloatFormat, operands: [u64; 3]) -> u64 {
    match format {
        FloatFormat::F16 | FloatFormat::BF16 => {
            let [a, b, c] = operands.map(|bits| format.decode(bits));
            format.encode(sum_rounded_to_odd(a * b, c))
        }
        FloatFormat::F32 => {
            let [a, b, c] = operands.map(|bits| f32::from_bits(bits as u32));
            a.mul_add(b, c).to_bits().into()
        }
        FloatFormat::F64 => {
            let [a, b, c] = operands.map(f64::from_bits);
            a.mul_add(b, c).to_bits()
        }
    }
}

/// Adds, and sets the last bit of an inexact sum. Rounding that to fewer digits gives the same as
/// rounding the exact sum.
fn sum_rounded_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let from_b = sum - a;
    let error = (a - (sum - from_b)) + (b - from_b);
    if error == 0.0 || !sum.is_finite() {
        return sum;
    }
    let is_too_large = error.is_sign_negative() != sum.is_sign_negative();
    f64::from_bits((sum.to_bits() - u64::from(is_too_large)) | 1)
}

/// Rounds an integer straight to the format, since going through f64 would round twice.
fn int_to_float(format: FloatFormat, value: i128) -> u64 {
    match format {
        FloatFormat::F16 | FloatFormat::BF16 => {
            let low = value % (1 << 32);
            format.encode(sum_rounded_to_odd((value - low) as f64, low as f64))
        }
        FloatFormat::F32 => (value as f32).to_bits().into(),
        FloatFormat::F64 => (value as f64).to_bits(),
    }
}

fn unary(op: Unary, ty: Type, a: u64) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    let through = |function: fn(f64) -> f64| float_bits(ty, function(float(ty, a)));
    match op {
        Unary::Not => !a,
        Unary::LeadingZeros => u64::from(a.leading_zeros() - (64 - ty.bits())),
        Unary::TrailingZeros => u64::from(a.trailing_zeros().min(ty.bits())),
        Unary::CountOnes => u64::from(a.count_ones()),
        Unary::ReverseBits => a.reverse_bits() >> (64 - ty.bits()),
        Unary::FNeg => a ^ sign,
        Unary::FAbs => a & !sign,
        Unary::Sqrt => through(f64::sqrt),
        Unary::Floor => through(f64::floor),
        Unary::Ceil => through(f64::ceil),
        Unary::RoundToZero => through(f64::trunc),
        Unary::RoundToEven => through(f64::round_ties_even),
    }
}

fn quick(op: Quick, a: u64, b: u64) -> u64 {
    let [a, b] = [a, b].map(|bits| float(Type::F32, bits));
    let exact = match op {
        Quick::Divide => a / b,
        Quick::Sqrt => a.sqrt(),
        Quick::InverseSqrt | Quick::FullInverseSqrt => a.sqrt().recip(),
        Quick::Exp2 => a.exp2(),
        Quick::Log2 => a.log2(),
        Quick::Sin => a.sin(),
        Quick::Cos => a.cos(),
    };
    float_bits(Type::F32, exact)
}

/// Evaluates a binary operation. The result may have bits set beyond the type's width.
pub fn binary(op: Binary, ty: Type, a: u64, b: u64) -> u64 {
    let signed_a = ty.signed(a);
    let signed_b = ty.signed(b);
    let count = b % u64::from(ty.bits());
    let through =
        |function: fn(f64, f64) -> f64| float_bits(ty, function(float(ty, a), float(ty, b)));
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::UMulHigh => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
        Binary::SMulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> ty.bits()) as u64,
        Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem if b == 0 => 0,
        Binary::UDiv => a / b,
        Binary::SDiv => signed_a.wrapping_div(signed_b) as u64,
        Binary::URem => a % b,
        Binary::SRem => signed_a.wrapping_rem(signed_b) as u64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::UShr => a >> count,
        Binary::SShr => (signed_a >> count) as u64,
        Binary::UMin => a.min(b),
        Binary::UMax => a.max(b),
        Binary::SMin => signed_a.min(signed_b) as u64,
        Binary::SMax => signed_a.max(signed_b) as u64,
        Binary::UDot => dot_product([a, b], [false, false]),
        Binary::SDot => dot_product([a, b], [true, true]),
        Binary::USDot => dot_product([a, b], [false, true]),
        Binary::FAdd => through(|a, b| a + b),
        Binary::FSub => through(|a, b| a - b),
        Binary::FMul => through(|a, b| a * b),
        Binary::FDiv => through(|a, b| a / b),
        // `f64::min` is not used, because its result for signalling NaNs differs by platform.
        Binary::FMin => through(|a, b| if b < a || a.is_nan() { b } else { a }),
        Binary::FMax => through(|a, b| if b > a || a.is_nan() { b } else { a }),
    }
}

fn dot_product(operands: [u64; 2], are_signed: [bool; 2]) -> u64 {
    let [a, b] = [0, 1].map(|index| {
        let extend = |byte: u8| if are_signed[index] { i64::from(byte as i8) } else { byte.into() };
        operands[index].to_le_bytes().map(extend)
    });
    a.into_iter().zip(b).map(|(x, y)| x * y).sum::<i64>() as u64
}

fn compare(op: Compare, ty: Type, a: u64, b: u64) -> bool {
    match op {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::ULt => a < b,
        Compare::ULe => a <= b,
        Compare::SLt => ty.signed(a) < ty.signed(b),
        Compare::SLe => ty.signed(a) <= ty.signed(b),
        Compare::FEq => float(ty, a) == float(ty, b),
        Compare::FNe => float(ty, a) != float(ty, b),
        Compare::FLt => float(ty, a) < float(ty, b),
        Compare::FLe => float(ty, a) <= float(ty, b),
    }
}

fn convert(conversion: Conversion, from: Type, to: Type, a: u64) -> Option<u64> {
    use Conversion::*;
    let highest = (to.mask() >> 1) as i64;
    Some(match conversion {
        Truncate | ZeroExtend | Bits | PtrToInt | IntToPtr => a,
        SignExtend => from.signed(a) as u64,
        FloatToSigned => (float(from, a) as i64).clamp(-highest - 1, highest) as u64,
        FloatToUnsigned => (float(from, a) as u64).min(to.mask()),
        SignedToFloat => int_to_float(to.expect_float(), from.signed(a).into()),
        UnsignedToFloat => int_to_float(to.expect_float(), a.into()),
        FloatResize => float_bits(to, float(from, a)),
        FromHalf => float_bits(to, float(Type::F16, a)),
        ToHalf => float_bits(Type::F16, float(from, a)),
        Space => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_floats_are_rounded_once() {
        let tie = (1 << 62) + (1 << 54);
        let rounded = |value| FloatFormat::BF16.decode(int_to_float(FloatFormat::BF16, value));
        assert_eq!(rounded(tie), (1u64 << 62) as f64);
        assert_eq!(rounded(-tie - 1), -(((1u64 << 62) + (1 << 55)) as f64));

        // The product 17 * 17 lies halfway between 288 and 290.
        let fused = |addend| {
            let operands = [17.0, 17.0, addend].map(|x| FloatFormat::BF16.encode(x));
            FloatFormat::BF16.decode(fma(FloatFormat::BF16, operands))
        };
        assert_eq!([0.0, 1e-30, -1e-30].map(fused), [288.0, 290.0, 288.0]);
    }
}
