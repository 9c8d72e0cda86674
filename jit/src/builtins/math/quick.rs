//! The IR's quick (approximate) operations, and their software versions for devices that lack them.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_PI_2, LOG2_E};

use super::coefficients::{EXP2, HALF_PI_PARTS, LOG, WIDE_SIN};
use super::exponential::log_special_cases;
use super::{INFINITY, NAN, ROUNDER, two_to};
use crate::builtins::{CScalar, Num};
use crate::ir::{FloatFormat, Op, Quick, Unary};

impl Num<'_> {
    pub fn quick(self, op: Quick) -> Self {
        self.writer.apply(Op::Quick(op), &[self], self.ty)
    }

    pub fn quick_divide(self, divisor: Self) -> Self {
        self.writer.apply(Op::Quick(Quick::Divide), &[self, divisor], self.ty)
    }

    /// Returns whether this `float` is a constant whose reciprocal is a normal number.
    fn is_plain_divisor(self) -> bool {
        let Some(bits) = self.as_constant() else { return false };
        let divisor = f32::from_bits(bits as u32);
        divisor.is_normal() && divisor.recip().is_normal()
    }
}

/// Divides with the quick instruction, scaling both operands where the divisor's reciprocal would
/// be out of range.
pub fn divide_full_range<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    if y.is_plain_divisor() || x.as_constant() == Some(x.ty.encode(1.0)) {
        return x.quick_divide(y);
    }
    let magnitude = y.magnitude_bits();
    let bits_of = |power| y.ty.encode(two_to(power));
    let scale = y
        .like(1.0)
        .replace_if(magnitude.gt(bits_of(126)), 0.25)
        .replace_if(magnitude.lt(bits_of(-126)), two_to(24));
    (x * scale).quick_divide(y * scale)
}

/// Takes an inverse root with the quick instruction, which only sees positive normal numbers.
pub fn inverse_sqrt_full_range(x: Num<'_>) -> Num<'_> {
    let magnitude = x.magnitude_bits();
    let is_subnormal = magnitude.lt(x.ty.encode(two_to(-126)));
    // A subnormal number is scaled by 2^150 in integers, because a product might flush it.
    let scaled = x.replace_if(is_subnormal, (magnitude << 1).cast(x.ty));
    let root = scaled.quick(Quick::InverseSqrt);
    let infinity = x.ty.encode(INFINITY);
    root.replace_if(is_subnormal, root * two_to(75))
        .bits()
        .replace_if(magnitude.eq(infinity), 0)
        .replace_if(x.bits().gt(infinity), x.ty.encode(NAN))
        .replace_if(magnitude.eq(0), x.bits() | infinity)
        .reinterpret(x.ty)
}

/// Computes a quick operation on `float`s with ordinary instructions.
pub fn in_software<'a>(op: Quick, args: &[Num<'a>]) -> Num<'a> {
    let x = args[0];
    assert_eq!(x.format(), FloatFormat::F32, "these approximations are for f32 only");
    match op {
        Quick::Divide if args[1].is_plain_divisor() => x * (1.0 / args[1]),
        Quick::Divide => x / args[1],
        Quick::Sqrt => x.sqrt(),
        Quick::InverseSqrt | Quick::FullInverseSqrt => 1.0 / x.sqrt(),
        Quick::Exp2 => exp2(x),
        Quick::Log2 => log2(x),
        Quick::Sin => sin_or_cos(x, false),
        Quick::Cos => sin_or_cos(x, true),
    }
}

fn exp2(x: Num<'_>) -> Num<'_> {
    // At these bounds, the exponent field becomes that of zero and that of infinity.
    let x = x.clamp(-127.0, 128.0);
    let whole = x.unary(Unary::Floor);
    let rest = x - whole;
    let power = (whole + (ROUNDER + 127.0)).bits() << 23;
    rest.mad(EXP2.evaluate(rest), 1.0) * power.reinterpret(x.ty)
}

fn log2(x: Num<'_>) -> Num<'_> {
    let bits = x.reinterpret(CScalar::Int);
    let exponent = (bits - x.ty.encode(FRAC_1_SQRT_2)) >> 23;
    let significand = (bits - (exponent << 23)).reinterpret(x.ty);
    let s = (significand - 1.0) / (significand + 1.0);
    let square = s * s;
    let logarithm = (s * LOG2_E).mad(square.mad(LOG.evaluate(square), 2.0), exponent.cast(x.ty));
    log_special_cases(x, logarithm.replace_if(x.lt(two_to(-126)), -INFINITY))
}

/// Returns the sine of `x`, or its cosine if `adds_quarter`.
fn sin_or_cos(x: Num<'_>, adds_quarter: bool) -> Num<'_> {
    let rounded =
        if adds_quarter { x.mad(FRAC_1_PI, 0.5) + ROUNDER } else { x.mad(FRAC_1_PI, ROUNDER) };
    let quarters = (rounded - ROUNDER).mad(2.0, -f64::from(u8::from(adds_quarter)));
    let rest = HALF_PI_PARTS.subtract_multiple(quarters, x).clamp(-FRAC_PI_2, FRAC_PI_2);
    let square = rest * rest;
    let sine = (rest * square).mad(WIDE_SIN.evaluate(square), rest);
    (sine.bits() ^ (rounded.bits() << 31)).reinterpret(x.ty)
}
