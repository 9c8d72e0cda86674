//! Correctly rounded division and square roots, for devices whose own are approximations.
//!
//! Floats give only an estimate of the result's significand, which may be off by several ulps. The
//! remainder, the correction and the rounding are done in integers. So it does not matter whether a
//! driver fuses or reorders the floats, how it rounds them, or whether it flushes subnormal
//! numbers.

use super::{INFINITY, NAN};
use crate::builtins::{CScalar, Num};
use crate::ir::{FloatFormat, Quick, Unary};

/// The extra bits with which a result is first computed: the guard bit and the sticky bit.
const ROUNDING_BITS: i32 = 2;

/// Returns `x / y`, correctly rounded.
pub fn quotient<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    let mantissa_bits = x.fraction_bits();
    // If both operands are moderate, they and their quotient are normal numbers.
    let is_extreme = !(is_moderate(x) & is_moderate(y));
    let [dividend, high, divisor, low] = is_extreme
        .compute_if_true(parts_of_both(normal_parts, x, y), || parts_of_both(any_parts, x, y));
    // Scale the dividend so that the quotient of the significands is from 1 to 2.
    let is_smaller = dividend.lt(divisor);
    let biased_exponent = high - low + x.bias() - is_smaller.cast(CScalar::Int);
    let a = as_float(dividend, is_smaller, x.ty);
    let b = as_float(divisor, is_smaller.like(0), x.ty);
    let dividend = dividend << is_smaller.cast(dividend.ty);

    let rough_inverse = 1.0 / b.cast(CScalar::Float);
    let inverse =
        refine(rough_inverse, x.ty, |inverse| inverse.mad((-b).mad(inverse, 1.0), inverse));
    let estimate = as_integer(a * inverse) << 1;
    // Both terms wrap, but their small difference is still exact.
    let remainder = (dividend << (mantissa_bits + 1)) - estimate * divisor;
    let step = correction(remainder, rough_inverse, mantissa_bits);
    let significand = with_sticky_bit(estimate + step, remainder - step * divisor);

    let usual = assemble(
        biased_exponent,
        round_off(significand, significand.like(ROUNDING_BITS)),
        mantissa_bits,
    );
    let [magnitude] = is_extreme
        .compute_if_true([usual], || [extreme_quotient(x, y, significand, biased_exponent)]);
    (magnitude | ((x.bits() ^ y.bits()) & x.sign_mask())).reinterpret(x.ty)
}

/// Returns the bits of the quotient's magnitude in the rare cases: the result may be subnormal or
/// overflow, or an operand may be zero, infinite or NaN.
fn extreme_quotient<'a>(
    x: Num<'a>,
    y: Num<'a>,
    significand: Num<'a>,
    biased_exponent: Num<'a>,
) -> Num<'a> {
    let mantissa_bits = x.fraction_bits();
    let infinity = x.ty.encode(INFINITY);
    let subnormal_bits = (biased_exponent.like(1) - biased_exponent).max(0).min(mantissa_bits + 2);
    let kept = round_off(significand, (subnormal_bits + ROUNDING_BITS).cast(significand.ty));
    let magnitude =
        assemble(biased_exponent.max(1).min(2 * x.bias() + 1), kept, mantissa_bits).min(infinity);
    let is_zero = x.magnitude_bits().eq(0) | y.is_infinite();
    let is_infinite = x.is_infinite() | y.magnitude_bits().eq(0);
    let is_nan = x.is_nan() | y.is_nan() | (is_zero & is_infinite);
    magnitude
        .replace_if(is_zero, 0)
        .replace_if(is_infinite, infinity)
        .replace_if(is_nan, x.ty.encode(NAN))
}

/// Returns the square root of `x`, correctly rounded.
pub fn square_root(x: Num<'_>) -> Num<'_> {
    let mantissa_bits = x.fraction_bits();
    let least_normal = 1u64 << mantissa_bits;
    // This is true for everything but positive normal numbers.
    let is_extreme = (x.bits() - least_normal).ge(x.ty.encode(INFINITY) - least_normal);
    let [radicand, biased_exponent] = is_extreme.compute_if_true(normal_parts(x), || any_parts(x));
    // An odd exponent gives one bit to the significand, whose root is then from 1 to 2.
    let exponent = biased_exponent - x.bias();
    let is_odd = (exponent & 1).ne(0);
    let a = as_float(radicand, is_odd, x.ty);
    let radicand = radicand << is_odd.cast(radicand.ty);

    let rough_inverse = a.cast(CScalar::Float).quick(Quick::FullInverseSqrt);
    let inverse = refine(rough_inverse, x.ty, |inverse| {
        inverse.mad((a * inverse).mad(inverse * -0.5, 0.5), inverse)
    });
    let estimate = as_integer(a * inverse) << 1;
    // Both terms wrap, but their small difference is still exact.
    let remainder = (radicand << (mantissa_bits + 2)) - estimate * estimate;
    let step = correction(remainder, rough_inverse, mantissa_bits + 2);
    let root = estimate + step;
    let significand = with_sticky_bit(root, remainder - step * (estimate + root));

    let usual = assemble(
        (exponent >> 1) + x.bias(),
        round_off(significand, significand.like(ROUNDING_BITS)),
        mantissa_bits,
    );
    let [bits] = is_extreme.compute_if_true([usual], || {
        let of_number =
            usual.replace_if(!x.is_finite(), x.bits()).replace_if(x.has_sign(), x.ty.encode(NAN));
        [of_number.replace_if(x.magnitude_bits().eq(0), x.bits())]
    });
    bits.reinterpret(x.ty)
}

/// Returns whether the exponent of `x` is in the middle half of its range.
fn is_moderate(x: Num<'_>) -> Num<'_> {
    let reach = x.bias() / 2 - 1;
    (x.exponent_field() - (x.bias() - reach)).cast(CScalar::Uint).le(2 * reach)
}

fn parts_of_both<'a>(parts: fn(Num<'a>) -> [Num<'a>; 2], x: Num<'a>, y: Num<'a>) -> [Num<'a>; 4] {
    let [x_significand, x_exponent] = parts(x);
    let [y_significand, y_exponent] = parts(y);
    [x_significand, x_exponent, y_significand, y_exponent]
}

/// Returns the significand, as an integer, and the biased exponent of a normal number.
fn normal_parts(x: Num<'_>) -> [Num<'_>; 2] {
    let one = 1u64 << x.fraction_bits();
    [(x.bits() & (one - 1)) | one, x.exponent_field()]
}

/// Like [`normal_parts`], but also normalises a subnormal number, whose biased exponent is then
/// below 1.
fn any_parts(x: Num<'_>) -> [Num<'_>; 2] {
    let exponent_bits = x.format().exponent_bits() as i32;
    let shift =
        (x.magnitude_bits().unary(Unary::LeadingZeros).cast(CScalar::Int) - exponent_bits).max(0);
    let [significand, biased_exponent] =
        normal_parts((x.magnitude_bits() << shift.cast(x.ty.unsigned())).reinterpret(x.ty));
    [significand, biased_exponent - shift]
}

/// Turns an integer significand into a float from 1 to 2, or twice that if `is_doubled`.
fn as_float<'a>(significand: Num<'a>, is_doubled: Num<'a>, ty: CScalar) -> Num<'a> {
    // The significand's leading one adds 1 to the exponent.
    let exponent = significand.like(ty.encode(0.5)).replace_if(is_doubled, ty.encode(1.0));
    (significand + exponent).reinterpret(ty)
}

/// Returns the integer significand of a float from 1 to 2. A float a few ulps outside that range
/// gives an integer equally far outside.
fn as_integer(x: Num<'_>) -> Num<'_> {
    x.bits() - x.ty.encode(0.5)
}

/// Refines a `float` estimate to the precision of `ty`. Each Newton step doubles the number of
/// correct bits.
fn refine<'a>(rough: Num<'a>, ty: CScalar, step: impl Fn(Num<'a>) -> Num<'a>) -> Num<'a> {
    match ty.ty().expect_float() {
        FloatFormat::F16 | FloatFormat::BF16 | FloatFormat::F32 => rough,
        FloatFormat::F64 => step(step(rough.cast(ty))),
    }
}

/// Returns `remainder * inverse / 2^scale` to within 0.6. `remainder` is signed, and `inverse` is a
/// `float` from 0.5 to 1.
fn correction<'a>(remainder: Num<'a>, inverse: Num<'a>, scale: i32) -> Num<'a> {
    // These are fixed-point numbers, with 8 and 12 bits after the point.
    let short_remainder =
        (remainder.reinterpret(remainder.ty.signed()) >> (scale - 8)).cast(CScalar::Int);
    let short_inverse = (inverse.reinterpret(CScalar::Int) - inverse.ty.encode(0.25)) >> 12;
    ((short_remainder * short_inverse + (1 << 19)) >> 20).cast(remainder.ty)
}

/// Appends a sticky bit to `near`, which is less than 1 from the exact result. If the remainder is
/// not zero, the result is odd and lies on the side given by the remainder's sign.
fn with_sticky_bit<'a>(near: Num<'a>, remainder: Num<'a>) -> Num<'a> {
    (near << 1) + remainder.ne(0).cast(near.ty).replace_if(remainder.has_sign(), -1)
}

/// Drops the lowest `dropped` bits, rounding to nearest with ties to even.
fn round_off<'a>(bits: Num<'a>, dropped: Num<'a>) -> Num<'a> {
    let below_half = (bits.like(1) << (dropped - 1)) - 1;
    (bits + below_half + ((bits >> dropped) & 1)) >> dropped
}

/// Packs a biased exponent and a significand into a float's bits. The significand's leading one,
/// and any carry from rounding, add to the exponent.
fn assemble<'a>(biased_exponent: Num<'a>, significand: Num<'a>, mantissa_bits: i32) -> Num<'a> {
    ((biased_exponent - 1).cast(significand.ty) << mantissa_bits) + significand
}
