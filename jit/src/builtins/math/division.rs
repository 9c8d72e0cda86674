//! Correctly rounded division and square roots, for devices whose own are approximations.
//!
//! Floats give only an estimate of the result's significand, which may be off by several ulps. The
//! remainder, the correction and the rounding are done in integers. So it does not matter whether a
//! driver fuses or reorders the floats, how it rounds them, or whether it flushes subnormal
//! numbers.

use super::{INFINITY, NAN};
use crate::builtins::{Num, Scalar};
use crate::ir::{Quick, Unary};

/// A result is first computed with two more bits: one that is worth half its last place, and one
/// that notes any below.
const ROUNDING_BITS: i32 = 2;

pub fn quotient<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    let digits = x.fraction_bits();
    // Other operands, and their quotient, are normal numbers.
    let is_extreme = !(is_moderate(x) & is_moderate(y));
    let [dividend, high, divisor, low] =
        is_extreme.replacing(both(normal_parts, x, y), || both(any_parts, x, y));
    // The quotient of the significands is to be from 1 to 2.
    let is_smaller = dividend.lt(divisor);
    let field = high - low + x.bias() - is_smaller.to(Scalar::Int);
    let a = as_float(dividend, is_smaller, x.ty);
    let b = as_float(divisor, is_smaller.like(0), x.ty);
    let dividend = dividend << is_smaller.to(dividend.ty);

    let rough_inverse = 1.0 / b.to(Scalar::Float);
    let inverse =
        refined(rough_inverse, x.ty, |inverse| inverse.mad((-b).mad(inverse, 1.0), inverse));
    let estimate = as_integer(a * inverse) << 1;
    // Both terms overflow, and their small difference is right all the same.
    let remainder = (dividend << (digits + 1)) - estimate * divisor;
    let step = correction(remainder, rough_inverse, digits);
    let significand = with_sticky_bit(estimate + step, remainder - step * divisor);

    let usual = assemble(field, rounded(significand, significand.like(ROUNDING_BITS)), digits);
    let [size] = is_extreme.replacing([usual], || [extreme_quotient(x, y, significand, field)]);
    (size | ((x.bits() ^ y.bits()) & x.sign_mask())).reinterpret(x.ty)
}

/// The bits of its size, where it may be subnormal, overflow, or have an operand that is zero,
/// infinite or NaN.
fn extreme_quotient<'a>(x: Num<'a>, y: Num<'a>, significand: Num<'a>, field: Num<'a>) -> Num<'a> {
    let digits = x.fraction_bits();
    let infinity = x.ty.encode(INFINITY);
    let subnormal_bits = (field.like(1) - field).max(0).min(digits + 2);
    let kept = rounded(significand, (subnormal_bits + ROUNDING_BITS).to(significand.ty));
    let size = assemble(field.max(1).min(2 * x.bias() + 1), kept, digits).min(infinity);
    let is_zero = x.size_bits().eq(0) | y.infinite();
    let is_infinite = x.infinite() | y.size_bits().eq(0);
    let is_nan = x.not_a_number() | y.not_a_number() | (is_zero & is_infinite);
    size.unless(is_zero, 0).unless(is_infinite, infinity).unless(is_nan, x.ty.encode(NAN))
}

pub fn square_root(x: Num<'_>) -> Num<'_> {
    let digits = x.fraction_bits();
    let least_normal = 1u64 << digits;
    // Whether it is anything but a positive normal number.
    let is_extreme = (x.bits() - least_normal).ge(x.ty.encode(INFINITY) - least_normal);
    let [radicand, field] = is_extreme.replacing(normal_parts(x), || any_parts(x));
    // An odd exponent gives one bit to the significand, whose root is then from 1 to 2.
    let exponent = field - x.bias();
    let is_odd = (exponent & 1).ne(0);
    let a = as_float(radicand, is_odd, x.ty);
    let radicand = radicand << is_odd.to(radicand.ty);

    let rough_inverse = a.to(Scalar::Float).quick(Quick::FullInverseSqrt);
    let inverse = refined(rough_inverse, x.ty, |inverse| {
        inverse.mad((a * inverse).mad(inverse * -0.5, 0.5), inverse)
    });
    let estimate = as_integer(a * inverse) << 1;
    // Both terms overflow, and their small difference is right all the same.
    let remainder = (radicand << (digits + 2)) - estimate * estimate;
    let step = correction(remainder, rough_inverse, digits + 2);
    let root = estimate + step;
    let significand = with_sticky_bit(root, remainder - step * (estimate + root));

    let usual = assemble(
        (exponent >> 1) + x.bias(),
        rounded(significand, significand.like(ROUNDING_BITS)),
        digits,
    );
    let [bits] = is_extreme.replacing([usual], || {
        let of_number = usual.unless(!x.finite(), x.bits()).unless(x.has_sign(), x.ty.encode(NAN));
        [of_number.unless(x.size_bits().eq(0), x.bits())]
    });
    bits.reinterpret(x.ty)
}

/// Whether its exponent is in the middle half of the range.
fn is_moderate(x: Num<'_>) -> Num<'_> {
    let reach = x.bias() / 2 - 1;
    (x.exponent_field() - (x.bias() - reach)).to(Scalar::Uint).le(2 * reach)
}

fn both<'a>(parts: fn(Num<'a>) -> [Num<'a>; 2], x: Num<'a>, y: Num<'a>) -> [Num<'a>; 4] {
    let [x_significand, x_field] = parts(x);
    let [y_significand, y_field] = parts(y);
    [x_significand, x_field, y_significand, y_field]
}

/// The significand of a normal number as an integer, and its exponent's field.
fn normal_parts(x: Num<'_>) -> [Num<'_>; 2] {
    let one = 1u64 << x.fraction_bits();
    [(x.bits() & (one - 1)) | one, x.exponent_field()]
}

/// The same for a number that may be subnormal, and whose field is then below 1.
fn any_parts(x: Num<'_>) -> [Num<'_>; 2] {
    let exponent_bits = x.ty.bits() as i32 - 1 - x.fraction_bits();
    let shift = (x.size_bits().unary(Unary::LeadingZeros).to(Scalar::Int) - exponent_bits).max(0);
    let [significand, field] =
        normal_parts((x.size_bits() << shift.to(x.ty.unsigned())).reinterpret(x.ty));
    [significand, field - shift]
}

/// A significand as a float from 1 to 2, or twice that.
fn as_float<'a>(significand: Num<'a>, is_doubled: Num<'a>, ty: Scalar) -> Num<'a> {
    // Its leading one adds to the exponent.
    let exponent = significand.like(ty.encode(0.5)).unless(is_doubled, ty.encode(1.0));
    (significand + exponent).reinterpret(ty)
}

/// The significand of a float from 1 to 2. One that is a few ulps outside gives an integer as far
/// outside.
fn as_integer(x: Num<'_>) -> Num<'_> {
    x.bits() - x.ty.encode(0.5)
}

/// Brings a `float` to the precision of the type. Each of Newton's steps doubles the bits that are
/// right.
fn refined<'a>(rough: Num<'a>, ty: Scalar, step: impl Fn(Num<'a>) -> Num<'a>) -> Num<'a> {
    if ty == Scalar::Double { step(step(rough.to(ty))) } else { rough }
}

/// Within 0.6 of a signed remainder times a `float` from 0.5 to 1, over two to the power of
/// `scale`.
fn correction<'a>(remainder: Num<'a>, inverse: Num<'a>, scale: i32) -> Num<'a> {
    // With 8 and 12 bits after the point.
    let short_remainder =
        (remainder.reinterpret(remainder.ty.signed()) >> (scale - 8)).to(Scalar::Int);
    let short_inverse = (inverse.reinterpret(Scalar::Int) - inverse.ty.encode(0.25)) >> 12;
    ((short_remainder * short_inverse + (1 << 19)) >> 20).to(remainder.ty)
}

/// Appends a bit to an integer that is less than 1 from the exact result. It is odd if the result
/// is no integer, and lies on the side that the sign of the remainder tells.
fn with_sticky_bit<'a>(near: Num<'a>, remainder: Num<'a>) -> Num<'a> {
    (near << 1) + remainder.ne(0).to(near.ty).unless(remainder.has_sign(), -1)
}

/// Drops so many bits, rounding to the nearest and ties to even.
fn rounded<'a>(bits: Num<'a>, dropped: Num<'a>) -> Num<'a> {
    let below_half = (bits.like(1) << (dropped - 1)) - 1;
    (bits + below_half + ((bits >> dropped) & 1)) >> dropped
}

/// The significand's leading one, and any carry from rounding, add to the exponent.
fn assemble<'a>(field: Num<'a>, significand: Num<'a>, digits: i32) -> Num<'a> {
    ((field - 1).to(significand.ty) << digits) + significand
}
