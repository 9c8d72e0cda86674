//! The meaning of arithmetic, on bits. The interpreter and constant folding share it, so they
//! cannot disagree.

use super::{Binary, Compare, Conversion, Op, Quick, Type, Unary};

/// The result of an arithmetic instruction whose first operand has type `from`; `None` for any
/// other instruction, and for conversions between spaces. Pointers count as their integers.
pub fn evaluate(op: &Op, from: Type, to: Type, args: &[u64]) -> Option<u64> {
    let bits = match (op, args) {
        (&Op::Unary(op), &[a]) => unary(op, from, a),
        (&Op::Binary { op, .. }, &[a, b]) => binary(op, from, a, b),
        (&Op::Compare(op), &[a, b]) => u64::from(compare(op, from, a, b)),
        (&Op::Convert(conversion), &[a]) => convert(conversion, from, to, a)?,
        (Op::Fma | Op::MulAdd, &[a, b, c]) if from == Type::F32 => {
            let [a, b, c] = [a, b, c].map(|bits| f32::from_bits(bits as u32));
            u64::from(a.mul_add(b, c).to_bits())
        }
        (Op::Fma | Op::MulAdd, &[a, b, c]) => {
            float(from, a).mul_add(float(from, b), float(from, c)).to_bits()
        }
        (&Op::Quick(op), &[a, ref more @ ..]) => quick(op, a, more.first().copied().unwrap_or(0)),
        (Op::Select, &[condition, a, b]) => [b, a][condition as usize],
        _ => return None,
    };
    Some(bits & to.mask())
}

/// An f32 or f64 constant as a number.
pub fn float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f64::from(f32::from_bits(bits as u32)) } else { f64::from_bits(bits) }
}

/// An f64 has more than twice the digits of an f32, so one basic operation rounded through it is
/// rounded correctly.
fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { u64::from((value as f32).to_bits()) } else { value.to_bits() }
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

/// The result may have bits beyond the type's.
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
        // Spelled out, because `f64::min` may differ by platform on signalling NaNs.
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
        // Straight to f32: through an f64, 64-bit integers would round twice.
        SignedToFloat if to == Type::F32 => u64::from((from.signed(a) as f32).to_bits()),
        UnsignedToFloat if to == Type::F32 => u64::from((a as f32).to_bits()),
        SignedToFloat => (from.signed(a) as f64).to_bits(),
        UnsignedToFloat => (a as f64).to_bits(),
        FloatResize => float_bits(to, float(from, a)),
        FromHalf => float_bits(to, half_value(a as u16)),
        ToHalf => half_bits(float(from, a)).into(),
        Space => return None,
    })
}

/// The nearest `half`.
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
