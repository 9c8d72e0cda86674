//! The inverses of sine, cosine and tangent.

use std::f64::consts::FRAC_1_PI;

use super::bounded::{close_root, rough_quotient_or_tiny};
use super::coefficients::{ASIN, ATAN, HALF_PI_PAIR};
use super::pair::FloatPair;
use super::{FLOATS, NAN};
use crate::builtins::Implementation::OutOfLine;
use crate::builtins::TypePattern::T;
use crate::builtins::{Builtin, Num, row};

pub const BUILTINS: &[Builtin] = &[
    row("asin", FLOATS, &[T], T, OutOfLine(|a| asin(a[0]))),
    row("acos", FLOATS, &[T], T, OutOfLine(|a| acos(a[0]))),
    row("atan", FLOATS, &[T], T, OutOfLine(|a| atan(a[0]))),
    row("atan2", FLOATS, &[T, T], T, OutOfLine(|a| atan2(a[0], a[1]))),
    row("asinpi", FLOATS, &[T], T, OutOfLine(|a| asin(a[0]) * FRAC_1_PI)),
    row("acospi", FLOATS, &[T], T, OutOfLine(|a| acos(a[0]) * FRAC_1_PI)),
    row("atanpi", FLOATS, &[T], T, OutOfLine(|a| atanpi(a[0]))),
    row("atan2pi", FLOATS, &[T, T], T, OutOfLine(|a| atan2pi(a[0], a[1]))),
];

/// Returns `pi / 2 - angle`.
fn complement(angle: Num<'_>) -> Num<'_> {
    let quarter_turn = FloatPair::constant(&HALF_PI_PAIR, angle);
    quarter_turn.high - (angle - quarter_turn.low)
}

/// Returns `pi - angle`.
fn supplement(angle: Num<'_>) -> Num<'_> {
    complement(angle * 0.5) * 2.0
}

/// Returns whether `|x|` is above one half, with `acos(|x|)` if so and `asin(|x|)` if not.
fn arc(x: Num<'_>) -> (Num<'_>, Num<'_>) {
    let a = x.abs();
    let is_large = a.gt(0.5);
    let square = (a * a).replace_if(is_large, a.mad(-0.5, 0.5));
    let sine = a.replace_if(is_large, close_root(square) * 2.0);
    // An exact root gives NaN by itself.
    let sine = x.if_quick(|| sine.replace_if(a.gt(1.0), NAN), || sine);
    (is_large, (sine * square).mad(ASIN.evaluate(square), sine))
}

fn asin(x: Num<'_>) -> Num<'_> {
    let (is_large, angle) = arc(x);
    angle.replace_if(is_large, complement(angle)).with_sign_of(x)
}

fn acos(x: Num<'_>) -> Num<'_> {
    let (is_large, angle) = arc(x);
    complement(angle.with_sign_of(x))
        .replace_if(is_large, angle.replace_if(x.has_sign(), supplement(angle)))
}

/// Returns the arc tangent of a slope from 0 to 1.
fn first_octant(slope: Num<'_>) -> Num<'_> {
    let square = slope * slope;
    (slope * square).mad(ATAN.evaluate(square), slope)
}

/// Returns the arc tangent of `slope`, or of its inverse if `is_steep`.
fn first_quadrant<'a>(slope: Num<'a>, is_steep: Num<'a>) -> Num<'a> {
    let angle = first_octant(slope);
    angle.replace_if(is_steep, complement(angle))
}

/// Returns whether `|x|` is above 1, with its inverse if so and `|x|` itself if not.
fn flattened(x: Num<'_>) -> (Num<'_>, Num<'_>) {
    let a = x.abs();
    let is_steep = a.gt(1.0);
    (is_steep, a.replace_if(is_steep, rough_quotient_or_tiny(1.0, a)))
}

fn atan(x: Num<'_>) -> Num<'_> {
    let (is_steep, slope) = flattened(x);
    first_quadrant(slope, is_steep).with_sign_of(x)
}

/// As [`first_quadrant`], in half turns. Reflecting last makes the axes and diagonals exact.
fn first_quadrant_over_pi<'a>(slope: Num<'a>, is_steep: Num<'a>) -> Num<'a> {
    let angle = (first_octant(slope) * FRAC_1_PI).replace_if(slope.eq(1.0), 0.25);
    angle.replace_if(is_steep, 0.5 - angle)
}

fn atanpi(x: Num<'_>) -> Num<'_> {
    let (is_steep, slope) = flattened(x);
    first_quadrant_over_pi(slope, is_steep).with_sign_of(x)
}

/// Returns the smaller operand divided by the larger.
fn slope<'a>(rise: Num<'a>, run: Num<'a>) -> Num<'a> {
    (rise.min(run) / rise.max(run)).replace_if(rise.eq(run), 1.0).replace_if(rise.eq(0.0), 0.0)
}

fn atan2<'a>(y: Num<'a>, x: Num<'a>) -> Num<'a> {
    let rise = y.abs();
    let run = x.abs();
    let angle = first_quadrant(slope(rise, run), rise.gt(run));
    angle
        .replace_if(x.has_sign(), supplement(angle))
        .with_sign_of(y)
        .replace_if(x.is_nan() | y.is_nan(), NAN)
}

/// Returns `atan2(y, x) / pi`.
fn atan2pi<'a>(y: Num<'a>, x: Num<'a>) -> Num<'a> {
    let rise = y.abs();
    let run = x.abs();
    let angle = first_quadrant_over_pi(slope(rise, run), rise.gt(run));
    angle
        .replace_if(x.has_sign(), 1.0 - angle)
        .with_sign_of(y)
        .replace_if(x.is_nan() | y.is_nan(), NAN)
}
