//! Rounding, remainders, the parts of a number, and the functions that are one or two operations.

use super::bounded::quick_inverse_root;
use super::{FLOATS, INFINITY, NAN, two_to};
use crate::builtins::Implementation::{Inline, OutOfLine, TwoResults};
use crate::builtins::TypePattern::{SameWidthFloat, T, VectorOf, Writes};
use crate::builtins::geometric::dot;
use crate::builtins::{Builtin, CScalar, Num, Nums, TypePattern, TypeSet, row};
use crate::ir::{Quick, Unary};

const INTS: TypePattern = VectorOf(CScalar::Int);

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("sqrt", FLOATS, &[T], T, Inline(|a| a[0].sqrt())),
    row("rsqrt", FLOATS, &[T], T, Inline(|a| rsqrt(a[0]))),
    row("fabs", FLOATS.keeping_half(), &[T], T, Inline(|a| a[0].abs())),
    row("fmin", FLOATS.keeping_half(), &[T, T], T, Inline(|a| a[0].min(a[1]))),
    row("fmax", FLOATS.keeping_half(), &[T, T], T, Inline(|a| a[0].max(a[1]))),
    row("fma", FLOATS.keeping_half(), &[T, T, T], T, Inline(|a| a[0].fma(a[1], a[2]))),
    row("mad", FLOATS.keeping_half(), &[T, T, T], T, Inline(|a| a[0].mad(a[1], a[2]))),
    row("floor", FLOATS, &[T], T, Inline(|a| a[0].unary(Unary::Floor))),
    row("ceil", FLOATS, &[T], T, Inline(|a| a[0].unary(Unary::Ceil))),
    row("trunc", FLOATS, &[T], T, Inline(|a| a[0].trunc())),
    row("rint", FLOATS, &[T], T, Inline(|a| a[0].rint())),
    row("round", FLOATS, &[T], T, Inline(|a| round(a[0]))),
    row("copysign", FLOATS.keeping_half(), &[T, T], T, Inline(|a| a[0].with_sign_of(a[1]))),
    row("fdim", FLOATS, &[T, T], T, Inline(|a| (a[0] - a[1]).replace_if(a[0].le(a[1]), 0.0))),
    row("maxmag", FLOATS, &[T, T], T,
        Inline(|a| select_by_magnitude(a[0], a[1], a[0].max(a[1]), true))),
    row("minmag", FLOATS, &[T, T], T,
        Inline(|a| select_by_magnitude(a[0], a[1], a[0].min(a[1]), false))),
    row("hypot", FLOATS, &[T, T], T,
        OutOfLine(|a| length(a).replace_if(a[0].is_infinite() | a[1].is_infinite(), INFINITY))),
    row("fract", FLOATS.keeping_half(), &[T, Writes(&T)], T, TwoResults(|a| fract(a[0]))),
    row("modf", FLOATS, &[T, Writes(&T)], T, TwoResults(|a| modf(a[0]))),
    row("frexp", FLOATS, &[T, Writes(&INTS)], T, TwoResults(|a| frexp(a[0]))),
    row("ldexp", FLOATS, &[T, INTS], T, OutOfLine(|a| ldexp(a[0], a[1]))),
    row("ilogb", FLOATS, &[T], INTS, OutOfLine(|a| ilogb(a[0]))),
    row("logb", FLOATS, &[T], T, OutOfLine(|a| logb(a[0]))),
    row("nextafter", FLOATS.keeping_half(), &[T, T], T, Inline(|a| nextafter(a[0], a[1]))),
    row("nan", TypeSet::between(CScalar::Short, CScalar::Ulong), &[T], SameWidthFloat,
        Inline(|a| nan(a[0]))),
    row("fmod", FLOATS, &[T, T], T, OutOfLine(|a| fmod(a[0], a[1]))),
    row("remainder", FLOATS, &[T, T], T, OutOfLine(|a| remquo(a[0], a[1])[0])),
    row("remquo", FLOATS, &[T, T, Writes(&INTS)], T, TwoResults(|a| remquo(a[0], a[1]))),
];

fn rsqrt(x: Num<'_>) -> Num<'_> {
    if x.ty.has_quick_operations() {
        return x.quick(Quick::FullInverseSqrt);
    }
    x.writer.call("rsqrt", &[x], |args| {
        let x = args[0];
        [x.if_quick(|| rsqrt_from_estimate(x), || 1.0 / x.sqrt())]
    })[0]
}

/// Returns the inverse root of a `double`, of which the quick instruction only sees the
/// significand.
fn rsqrt_from_estimate(x: Num<'_>) -> Num<'_> {
    let [significand, exponent] = x.split(1.0);
    let moderate = significand * x.power_of_two(exponent & 1);
    (quick_inverse_root(moderate) * x.power_of_two(-(exponent >> 1)))
        .replace_if(x.eq(INFINITY), 0.0)
        .replace_if(!x.ge(0.0), NAN)
        .replace_if(x.eq(0.0), x.like(INFINITY).with_sign_of(x))
}

fn round(x: Num<'_>) -> Num<'_> {
    let whole = x.trunc();
    whole.replace_if((x - whole).abs().ge(0.5), whole + x.like(1.0).with_sign_of(x))
}

/// Returns the operand of larger or smaller magnitude, or `tied` if neither is.
fn select_by_magnitude<'a>(x: Num<'a>, y: Num<'a>, tied: Num<'a>, wants_larger: bool) -> Num<'a> {
    let (if_larger, if_smaller) = if wants_larger { (x, y) } else { (y, x) };
    tied.replace_if(x.abs().gt(y.abs()), if_larger).replace_if(x.abs().lt(y.abs()), if_smaller)
}

/// Returns the largest magnitude among the lanes, a power of two that scales the lanes so that
/// their squares stay in range, and the inverse of that scale.
pub fn scale_for_squaring<'a>(lanes: &[Num<'a>]) -> (Num<'a>, Num<'a>, Num<'a>) {
    let largest = lanes[1..].iter().fold(lanes[0].abs(), |largest, lane| largest.max(lane.abs()));
    let (limit, step) = largest.by_format((50, 90), (480, 600));
    let is_large = largest.gt(two_to(limit));
    let is_small = largest.lt(two_to(-limit));
    let factor = |step: i32| {
        largest.like(1.0).replace_if(is_large, two_to(-step)).replace_if(is_small, two_to(step))
    };
    (largest, factor(step), factor(-step))
}

pub fn length<'a>(lanes: &[Num<'a>]) -> Num<'a> {
    let (_, scale, inverse) = scale_for_squaring(lanes);
    let scaled: Nums<'a> = lanes.iter().map(|&lane| lane * scale).collect();
    dot(&scaled, &scaled).sqrt() * inverse
}

fn fract(x: Num<'_>) -> [Num<'_>; 2] {
    let below_one = 1.0 - two_to(-x.fraction_bits() - 1);
    let x = x.cast(x.ty.arithmetic_type());
    let whole = x.unary(Unary::Floor);
    let special = x.like(0.0).with_sign_of(x).replace_if(x.is_nan(), x);
    [(x - whole).min(below_one).replace_if(x.is_special(), special), whole]
}

fn modf(x: Num<'_>) -> [Num<'_>; 2] {
    [(x - x.trunc()).replace_if(x.is_infinite(), 0.0).with_sign_of(x), x.trunc()]
}

fn frexp(x: Num<'_>) -> [Num<'_>; 2] {
    let [fraction, exponent] = x.abs().split(0.5);
    [fraction.with_sign_of(x).replace_if(x.is_special(), x), exponent.replace_if(x.is_special(), 0)]
}

fn ldexp<'a>(x: Num<'a>, more: Num<'a>) -> Num<'a> {
    let [fraction, exponent] = frexp(x);
    let limit = x.bias() * 3 / 2;
    fraction.scaled((exponent + more.max(-4 * limit).min(4 * limit)).max(-limit).min(limit))
}

fn ilogb(x: Num<'_>) -> Num<'_> {
    x.abs().split(1.0)[1].replace_if(x.eq(0.0), i32::MIN).replace_if(!x.is_finite(), i32::MAX)
}

fn logb(x: Num<'_>) -> Num<'_> {
    x.abs().split(1.0)[1]
        .cast(x.ty)
        .replace_if(x.eq(0.0), -INFINITY)
        .replace_if(!x.is_finite(), x.abs())
}

fn nextafter<'a>(x: Num<'a>, towards: Num<'a>) -> Num<'a> {
    // Maps floats to signed integers of the same order, with zero at zero.
    let rank = |x: Num<'a>| x.magnitude_bits().cast(x.ty.signed()).negated_if(x.has_sign());
    let from = rank(x);
    let to = rank(towards);
    let next = (from + 1).replace_if(to.lt(from), from - 1);
    let stepped = next.max(-next).reinterpret(x.ty).with_sign_of(x.replace_if(from.eq(0), towards));
    stepped.replace_if(from.eq(to), towards).replace_if(x.is_nan() | towards.is_nan(), NAN)
}

fn nan(code: Num<'_>) -> Num<'_> {
    let ty = code.ty.same_width_float().expect("the row takes no bytes");
    (code | (ty.encode(NAN) & (ty.ty().mask() >> 1))).reinterpret(ty)
}

/// Returns the remainder of `|x| / |y|` and the low bits of the quotient, by long division. With
/// `to_nearest`, the remainder may be negative.
fn divide<'a>(x: Num<'a>, y: Num<'a>, to_nearest: bool) -> [Num<'a>; 2] {
    let word = x.ty.unsigned();
    let mantissa_bits = x.fraction_bits();
    let a = x.abs();
    let b = y.abs();
    let integer = |x: Num<'a>| {
        let [significand, exponent] = x.split(1.0);
        ((significand.bits() & ((1u64 << mantissa_bits) - 1)) | (1u64 << mantissa_bits), exponent)
    };
    let may_round = x.writer.constant(CScalar::Bool, to_nearest.into());
    let rounds_to_one = may_round & a.lt(b) & a.gt(b - a);
    let below_one = [a.replace_if(rounds_to_one, a - b), rounds_to_one.cast(word)];
    let [rest, quotient] = (a.ge(b) & a.is_finite() & b.gt(0.0)).compute_if_true(below_one, || {
        let (dividend, high) = integer(a);
        let (divisor, low) = integer(b);
        let fits_once = dividend.ge(divisor);
        let first = [
            dividend.replace_if(fits_once, dividend - divisor),
            fits_once.cast(word),
            (high - low).cast(word),
        ];
        let step = |[rest, quotient, left]: [Num<'a>; 3]| {
            let count = left.min(word.bits() as i32 - mantissa_bits - 1);
            let more = (rest << count) / divisor;
            [(rest << count) - more * divisor, (quotient << count) + more, left - count]
        };
        let [rest, quotient, _] = x.writer.while_loop(first, |[.., left]| left.ne(0), step);
        // Round in integers, since the remainder may be a subnormal number that the device flushes.
        let rounds_up = may_round & (rest << 1 | quotient & 1).gt(divisor);
        let magnitude = (rest.replace_if(rounds_up, divisor - rest).cast(x.ty)
            * two_to(-mantissa_bits))
        .scaled(low);
        [magnitude.negated_if(rounds_up), quotient + rounds_up.cast(word)]
    });
    [rest.replace_if(!a.is_finite() | !b.gt(0.0), NAN), quotient]
}

fn fmod<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    divide(x, y, false)[0].with_sign_of(x)
}

fn remquo<'a>(x: Num<'a>, y: Num<'a>) -> [Num<'a>; 2] {
    let [rest, quotient] = divide(x, y, true);
    [
        rest.negated_if(x.has_sign()),
        (quotient.cast(CScalar::Int) & 127).negated_if(x.has_sign() ^ y.has_sign()),
    ]
}
