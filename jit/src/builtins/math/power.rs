//! Powers and roots. They go through a logarithm of doubled precision, so that a result is exact
//! whenever the format can hold it.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::coefficients::{EXP, LN_2_PARTS, LOG_TAIL, TWO_THIRDS_PAIR};
use super::exponential::exponent_limit;
use super::pair::FloatPair;
use super::{FLOATS, INFINITY, NAN, two_to};
use crate::builtins::Implementation::{Inline, OutOfLine};
use crate::builtins::TypePattern::{T, VectorOf};
use crate::builtins::{Builtin, CScalar, Num, row};
use crate::ir::Quick;

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("pow", FLOATS, &[T, T], T, Inline(|a| square_or_call(a, a[0].ty.encode(2.0), "pow", pow))),
    row("pown", FLOATS, &[T, VectorOf(CScalar::Int)], T,
        Inline(|a| square_or_call(a, 2, "pown", pown))),
    row("powr", FLOATS, &[T, T], T, OutOfLine(|a| powr(a[0], a[1]))),
    row("rootn", FLOATS, &[T, VectorOf(CScalar::Int)], T, OutOfLine(|a| rootn(a[0], a[1]))),
    row("cbrt", FLOATS, &[T], T, OutOfLine(|a| cbrt(a[0]))),
];

/// Writes a multiplication if the exponent is the constant whose bits are `two`, and otherwise a
/// call of `general`.
pub fn square_or_call<'a>(
    args: &[Num<'a>],
    two: u64,
    name: &str,
    general: fn(Num<'a>, Num<'a>) -> Num<'a>,
) -> Num<'a> {
    if args[1].as_constant() == Some(two) {
        return args[0] * args[0];
    }
    args[0].writer.call(name, args, |args| [general(args[0], args[1])])[0]
}

/// Returns the logarithm of a positive finite number, in doubled precision.
pub fn log_pair(x: Num<'_>) -> FloatPair<'_> {
    let [high, low] = x.writer.call("log_pair", &[x], |args| {
        let [significand, exponent] = args[0].split(FRAC_1_SQRT_2);
        let f = significand - 1.0;
        let s = FloatPair::from(f) / FloatPair::ordered_sum(f.like(2.0), f);
        let square = s * s;
        let two_thirds = FloatPair::constant(&TWO_THIRDS_PAIR, f);
        let series = FloatPair::ordered_sum(
            two_thirds.high,
            square.high.mad(LOG_TAIL.evaluate(square.high), two_thirds.low),
        );
        let small =
            FloatPair { high: s.high * 2.0, low: s.low * 2.0 }.plus_smaller(s * square * series);
        let exponent = exponent.cast(f.ty);
        let ln_2 = LN_2_PARTS.constants_for(f);
        let large = FloatPair { high: exponent * ln_2[0], low: exponent * ln_2[1] };
        let whole = large.plus_smaller(small).normalised();
        [whole.high, whole.low]
    });
    FloatPair { high, low }
}

pub fn exp_pair(x: FloatPair<'_>) -> Num<'_> {
    let limit = exponent_limit(x.high) * LN_2;
    let high = x.high.clamp(-limit, limit);
    let low = x.low.replace_if(x.high.abs().gt(limit), 0.0);
    let count = (high * LOG2_E).rint();
    let ln_2 = LN_2_PARTS.constants_for(high);
    let r = FloatPair::sum((-count).mad(ln_2[0], high), (-count).mad(ln_2[1], low));
    let start = FloatPair::ordered_sum(high.like(1.0), r.high);
    let rest = (r.high * r.high).mad(EXP.evaluate(r.high), r.low.mad(start.high, start.low));
    (start.high + rest).scaled(count.small_whole_to_int())
}

/// Returns `exp(scale(log(|x|)))`. `scale` multiplies by an exponent that has the sign of `y`.
fn power_of_magnitude<'a>(
    x: Num<'a>,
    y: Num<'a>,
    scale: impl FnOnce(FloatPair<'a>) -> FloatPair<'a>,
) -> Num<'a> {
    power_special_cases(x, y, exp_pair(scale(log_pair(x.abs()))))
}

/// Replaces `power` with the right special value where `|x|` is zero, one or not finite.
pub fn power_special_cases<'a>(x: Num<'a>, y: Num<'a>, power: Num<'a>) -> Num<'a> {
    let edge = x.like(0.0).replace_if(x.eq(0.0) ^ y.gt(0), INFINITY).replace_if(x.is_nan(), NAN);
    power.replace_if(x.is_special(), edge).replace_if(x.abs().eq(1.0), 1.0)
}

fn pow<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    let is_whole = y.trunc().eq(y);
    let is_odd = is_whole & (y * 0.5).trunc().ne(y * 0.5);
    let magnitude = power_of_magnitude(x, y, |logarithm| logarithm * y);
    let is_undefined = y.is_nan() | (x.lt(0.0) & x.is_finite() & !is_whole);
    magnitude
        .negated_if(is_odd & x.has_sign())
        .replace_if(is_undefined, NAN)
        .replace_if(y.eq(0.0) | x.eq(1.0), 1.0)
}

pub fn powr_is_undefined<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    x.lt(0.0) | y.is_nan() | (x.is_special() & y.eq(0.0)) | (x.eq(1.0) & y.is_infinite())
}

fn powr<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    power_of_magnitude(x, y, |logarithm| logarithm * y).replace_if(powr_is_undefined(x, y), NAN)
}

/// Converts an `int` exactly to a pair, since a single `float` may not hold it.
fn int_to_pair(n: Num<'_>, ty: CScalar) -> FloatPair<'_> {
    FloatPair::sum((n & !0xff).cast(ty), (n & 0xff).cast(ty))
}

fn pown<'a>(x: Num<'a>, n: Num<'a>) -> Num<'a> {
    let magnitude = power_of_magnitude(x, n, |logarithm| logarithm * int_to_pair(n, x.ty));
    magnitude.negated_if((n & 1).ne(0) & x.has_sign()).replace_if(n.eq(0), 1.0)
}

fn rootn<'a>(x: Num<'a>, n: Num<'a>) -> Num<'a> {
    let is_odd = (n & 1).ne(0);
    let magnitude = power_of_magnitude(x, n, |logarithm| logarithm / int_to_pair(n, x.ty));
    magnitude.negated_if(is_odd & x.has_sign()).replace_if(n.eq(0) | (x.lt(0.0) & !is_odd), NAN)
}

fn cbrt(x: Num<'_>) -> Num<'_> {
    let a = x.abs();
    let root = if x.ty.has_quick_operations() {
        // The scale keeps the cube from overflowing, and its distance from `a` normal.
        let is_small = a.lt(two_to(-60));
        let scale = |usual, small| x.like(two_to(usual)).replace_if(is_small, two_to(small));
        moderate_cube_root(a * scale(-3, 96)) * scale(1, -32)
    } else {
        let [significand, exponent] = a.split(1.0);
        // This divides by three, rounding down, for all exponents of a `double`.
        let third = (((exponent + 1200) * 21846) >> 16) - 400;
        let rest = significand * x.power_of_two(exponent - third * 3);
        moderate_cube_root(rest) * x.power_of_two(third)
    };
    root.with_sign_of(x).replace_if(x.is_special(), x)
}

/// Returns the cube root of a positive number within the range of `float`, by Newton's steps from
/// an estimate of `a^(-2/3)`.
fn moderate_cube_root(a: Num<'_>) -> Num<'_> {
    let logarithm = a.cast(CScalar::Float).quick(Quick::Log2);
    let inverse_square = (logarithm * (-2.0 / 3.0)).quick(Quick::Exp2).cast(a.ty);
    let slope = inverse_square * (-1.0 / 3.0);
    let mut root = a * inverse_square;
    for _ in 0..a.by_format(1, 2) {
        root = (root * root).mad(root, -a).mad(slope, root);
    }
    root
}
