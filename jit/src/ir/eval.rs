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
        FloatFormat::F32 | FloatFormat::F64 => format.encode(value),
    }
}

/// Computes `a * b + c` in the format itself, since going through f64 would round twice.
fn fma(format: FloatFormat, operands: [u64; 3]) -> u64 {
    match format {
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

/// Rounds an integer straight to the format, since going through f64 would round twice.
fn int_to_float(format: FloatFormat, value: i128) -> u64 {
    match format {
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
        Binary::FAdd => through(|a, b| a + b),
        Binary::FSub => through(|a, b| a - b),
        Binary::FMul => through(|a, b| a * b),
        Binary::FDiv => through(|a, b| a / b),
        // `f64::min` is not used, because its result for signalling NaNs differs by platform.
        Binary::FMin => through(|a, b| if b < a || a.is_nan() { b } else { a }),
        Binary::FMax => through(|a, b| if b > a || a.is_nan() { b } else { a }),
    }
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
        FromHalf => float_bits(to, half_value(a as u16)),
        ToHalf => half_bits(float(from, a)).into(),
        Space => return None,
    })
}

/// Returns the bits of the 16-bit float that is nearest to `value`.
pub fn half_bits(value: f64) -> u16 {
    let sign = u16::from(value.is_sign_negative()) << 15;
    if value.is_nan() {
        return sign | 0x7e00;
    }
    let size = value.abs().min(65536.0);
    let exponent = ((size.to_bits() >> 52) as i32 - 1023).max(-14);
    let steps = (size * 2f64.powi(10 - exponent)).round_ties_even() as u16;
    sign | (((exponent + 14) as u16) * 1024 + steps)
}

/// Returns the number that the bits of a 16-bit float stand for.
pub fn half_value(bits: u16) -> f64 {
    let fraction = f64::from(bits & 1023);
    let size = match i32::from(bits >> 10 & 31) {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 0 { size } else { -size }
}
