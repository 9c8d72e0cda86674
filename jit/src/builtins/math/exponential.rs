//! Exponentials, logarithms and the hyperbolic functions.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LN_10, LOG2_10, LOG2_E, LOG10_2, LOG10_E};

use super::coefficients::{EXP, LN_2_PARTS, LOG, LOG10_2_PARTS, SINH, TANH};
use super::{FLOATS, INFINITY, NAN, two_to};
use crate::builtins::Implementation::OutOfLine;
use crate::builtins::TypePattern::T;
use crate::builtins::{Builtin, CScalar, Num, row};

pub const BUILTINS: &[Builtin] = &[
    row("exp", FLOATS, &[T], T, OutOfLine(|a| exp_times(a[0], 0))),
    row("exp2", FLOATS, &[T], T, OutOfLine(|a| exp2(a[0]))),
    row("exp10", FLOATS, &[T], T, OutOfLine(|a| exp10(a[0]))),
    row("expm1", FLOATS, &[T], T, OutOfLine(|a| expm1(a[0]))),
    row("log", FLOATS, &[T], T, OutOfLine(|a| log(a[0]))),
    row("log2", FLOATS, &[T], T, OutOfLine(|a| log2(a[0]))),
    row("log10", FLOATS, &[T], T, OutOfLine(|a| log10(a[0]))),
    row("log1p", FLOATS, &[T], T, OutOfLine(|a| log1p(a[0]))),
    row("sinh", FLOATS, &[T], T, OutOfLine(|a| sinh(a[0]))),
    row("cosh", FLOATS, &[T], T, OutOfLine(|a| cosh(a[0]))),
    row("tanh", FLOATS, &[T], T, OutOfLine(|a| tanh(a[0]))),
    row("asinh", FLOATS, &[T], T, OutOfLine(|a| asinh(a[0]))),
    row("acosh", FLOATS, &[T], T, OutOfLine(|a| acosh(a[0]))),
    row("atanh", FLOATS, &[T], T, OutOfLine(|a| atanh(a[0]))),
];

/// Returns an exponent `e` such that `2^e` overflows the type of `x` and `2^-e` underflows to zero.
pub fn exponent_limit(x: Num<'_>) -> f64 {
    f64::from(x.bias() + x.fraction_bits() + 8)
}

/// Returns `exp(r) - 1`, for `|r|` up to `log(2) / 2`.
fn small_expm1(r: Num<'_>) -> Num<'_> {
    (r * r).mad(EXP.evaluate(r), r)
}

/// Returns `exp(x) * 2^power`, without overflowing in between. `power` must be small.
fn exp_times(x: Num<'_>, power: i32) -> Num<'_> {
    let limit = exponent_limit(x) * LN_2;
    let x = x.clamp(-limit, limit);
    let count = (x * LOG2_E).rint();
    (small_expm1(LN_2_PARTS.subtract_multiple(count, x)) + 1.0)
        .scaled(count.cast(CScalar::Int) + power)
}

pub fn exp2(x: Num<'_>) -> Num<'_> {
    let x = x.clamp(-exponent_limit(x), exponent_limit(x));
    let count = x.rint();
    (small_expm1((x - count) * LN_2) + 1.0).scaled(count.cast(CScalar::Int))
}

fn exp10(x: Num<'_>) -> Num<'_> {
    let limit = exponent_limit(x) * LOG10_2;
    let x = x.clamp(-limit, limit);
    let count = (x * LOG2_10).rint();
    (small_expm1(LOG10_2_PARTS.subtract_multiple(count, x) * LN_10) + 1.0)
        .scaled(count.cast(CScalar::Int))
}

fn expm1(x: Num<'_>) -> Num<'_> {
    let limited = x.clamp(-50.0, (f64::from(x.bias()) + 1.4) * LN_2);
    let count = (limited * LOG2_E).rint();
    let small = small_expm1(LN_2_PARTS.subtract_multiple(count, limited));
    let half = x.power_of_two(count.cast(CScalar::Int) - 1);
    (half.mad(small, half - 0.5) * 2.0).replace_if(count.eq(0.0), small.with_sign_of(x))
}

/// Returns `[e, f, c]` such that `log(x) = e * log(2) + f + c`, where `f` is exact and `c` is
/// small.
fn log_parts(x: Num<'_>) -> [Num<'_>; 3] {
    let [significand, exponent] = x.split(FRAC_1_SQRT_2);
    let f = significand - 1.0;
    let s = f / (f + 2.0);
    let square = s * s;
    let half_f_squared = f * f * 0.5;
    [
        exponent.cast(x.ty),
        f,
        s.mad(square.mad(LOG.evaluate(square), half_f_squared), -half_f_squared),
    ]
}

/// Replaces `logarithm` with the right special value where `x` is not positive and finite.
pub fn log_special_cases<'a>(x: Num<'a>, logarithm: Num<'a>) -> Num<'a> {
    logarithm
        .replace_if(!x.is_finite(), x)
        .replace_if(x.lt(0.0), NAN)
        .replace_if(x.eq(0.0), -INFINITY)
}

/// Returns `log(x) + little`, for a small correction `little`.
fn log_plus<'a>(x: Num<'a>, little: Option<Num<'a>>) -> Num<'a> {
    let [exponent, f, small] = log_parts(x);
    let ln_2 = LN_2_PARTS.constants_for(x);
    let small = little.map_or(small, |little| small + little);
    log_special_cases(x, exponent.mad(ln_2[0], exponent.mad(ln_2[1], small) + f))
}

pub fn log(x: Num<'_>) -> Num<'_> {
    log_plus(x, None)
}

pub fn log2(x: Num<'_>) -> Num<'_> {
    let [exponent, f, small] = log_parts(x);
    log_special_cases(x, f.mad(LOG2_E, small * LOG2_E) + exponent)
}

fn log10(x: Num<'_>) -> Num<'_> {
    let [exponent, f, small] = log_parts(x);
    let log10_2 = LOG10_2_PARTS.constants_for(x);
    log_special_cases(
        x,
        exponent.mad(log10_2[0], f.mad(LOG10_E, small.mad(LOG10_E, exponent * log10_2[1]))),
    )
}

fn log1p(x: Num<'_>) -> Num<'_> {
    let sum = x + 1.0;
    log_plus(sum, Some((x - (sum - 1.0)) / sum)).replace_if(sum.eq(1.0), x)
}

fn sinh(x: Num<'_>) -> Num<'_> {
    let a = x.abs();
    let square = x * x;
    let half = exp_times(a, -1);
    (half - 0.25 / half)
        .replace_if(a.lt(1.0), (a * square).mad(SINH.evaluate(square), a))
        .with_sign_of(x)
}

fn cosh(x: Num<'_>) -> Num<'_> {
    let half = exp_times(x.abs(), -1);
    half + 0.25 / half
}

fn tanh(x: Num<'_>) -> Num<'_> {
    let a = x.abs().clamp(0.0, 20.0);
    let square = x * x;
    let large = 1.0 - 2.0 / (exp_times(a * 2.0, 0) + 1.0);
    large.replace_if(a.lt(0.625), (a * square).mad(TANH.evaluate(square), a)).with_sign_of(x)
}

/// Returns `log1p(usual)`, or `log(2 * x)` where `x` is so large that the two agree and `usual` may
/// have overflowed.
fn log_of_sum<'a>(x: Num<'a>, usual: Num<'a>) -> Num<'a> {
    let is_huge = x.gt(two_to(x.fraction_bits() + 2));
    log1p(usual.replace_if(is_huge, x)) + x.like(0.0).replace_if(is_huge, LN_2)
}

fn asinh(x: Num<'_>) -> Num<'_> {
    let a = x.abs();
    let square = x * x;
    log_of_sum(a, a + square / ((square + 1.0).sqrt() + 1.0)).with_sign_of(x)
}

fn acosh(x: Num<'_>) -> Num<'_> {
    let t = x - 1.0;
    log_of_sum(x, t + t.mad(t, t * 2.0).sqrt()).replace_if(x.lt(1.0), NAN)
}

fn atanh(x: Num<'_>) -> Num<'_> {
    let a = x.abs();
    let ratio = (a + a) / (1.0 - a);
    (log1p(ratio.replace_if(a.lt(0.5), ratio.mad(a, a + a))) * 0.5).with_sign_of(x)
}
