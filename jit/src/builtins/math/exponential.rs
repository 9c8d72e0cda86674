//! Exponentials, logarithms and the hyperbolic functions.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LN_10, LOG2_10, LOG2_E, LOG10_2, LOG10_E};

use super::bounded::{close_root, rough_quotient, rough_quotient_or_tiny};
use super::coefficients::{EXP, LN_2_PARTS, LOG, LOG10_2_PARTS, SINH, TANH, WIDE_TANH};
use super::{FLOATS, INFINITY, NAN, ROUNDER, two_to};
use crate::builtins::Implementation::OutOfLine;
use crate::builtins::TypePattern::T;
use crate::builtins::{Builtin, Num, row};
use crate::ir::{Quick, TargetFeature};

pub const BUILTINS: &[Builtin] = &[
    row("exp", FLOATS, &[T], T, OutOfLine(|a| exp(a[0]))),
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

/// Returns `by_instruction` for a `float` on targets whose quick `exp2` is accurate enough for the
/// exponentials' bounds, and `by_polynomial` elsewhere.
fn if_fine_exp2<'a>(
    x: Num<'a>,
    by_instruction: impl FnOnce() -> Num<'a>,
    by_polynomial: impl FnOnce() -> Num<'a>,
) -> Num<'a> {
    if !x.ty.has_quick_operations() {
        return by_polynomial();
    }
    x.if_target_has(TargetFeature::FineExp2, by_instruction, by_polynomial)
}

/// Returns `2^x` by the fine instruction. It may err by two units of the rounded result, which are
/// four where that is 1 and the exact result is just below, so such an operand becomes zero.
fn fine_exp2(x: Num<'_>) -> Num<'_> {
    x.replace_if(x.abs().lt(two_to(-24)), 0.0).quick(Quick::Exp2)
}

/// Returns `2^(x * factor)` within 2.8 ulp, by an instruction that errs by 2.5. The nearest `float`
/// to `factor` must lie below it, or an infinite `x` would give NaN.
fn exp2_of_product(x: Num<'_>, factor: f64) -> Num<'_> {
    // Beyond these counts, the instruction itself gets the rest, and overflows or underflows.
    let rounded = (x * factor).max(-125.0).min(128.0) + (ROUNDER + 126.0);
    let count = rounded - (ROUNDER + 126.0);
    let high = f64::from(factor as f32);
    let rest = x.fma(x.like(factor - high), x.fma(x.like(high), -count));
    // The power is half of 2^count, which a `float` may not hold.
    fine_exp2(rest) * 2.0 * (rounded.bits() << 23).reinterpret(x.ty)
}

/// Returns `m` near 1 and an `int` `e`, such that `exp(x) = m * 2^e`.
fn exp_parts(x: Num<'_>) -> [Num<'_>; 2] {
    let count = (x * LOG2_E).rint();
    [small_expm1(LN_2_PARTS.subtract_multiple(count, x)) + 1.0, count.small_whole_to_int()]
}

/// As [`exp_parts`], for `2^x`.
fn exp2_parts(x: Num<'_>) -> [Num<'_>; 2] {
    let count = x.rint();
    [small_expm1((x - count) * LN_2) + 1.0, count.small_whole_to_int()]
}

pub fn exp(x: Num<'_>) -> Num<'_> {
    let by_polynomial = || {
        let limit = exponent_limit(x) * LN_2;
        let [significand, exponent] = exp_parts(x.clamp(-limit, limit));
        significand.scaled(exponent)
    };
    if_fine_exp2(x, || exp2_of_product(x, LOG2_E), by_polynomial)
}

fn exp2(x: Num<'_>) -> Num<'_> {
    let by_instruction = || {
        // The instruction flushes a subnormal result.
        let is_tiny = x.lt(-126.0);
        let power = fine_exp2(x.replace_if(is_tiny, x + 32.0));
        power.replace_if(is_tiny, power * two_to(-32))
    };
    let by_polynomial = || {
        let [significand, exponent] = exp2_parts(x.clamp(-exponent_limit(x), exponent_limit(x)));
        significand.scaled(exponent)
    };
    if_fine_exp2(x, by_instruction, by_polynomial)
}

/// Returns `2^x` within `3 + 2|x|` ulp, where that is a normal number.
pub fn rough_exp2(x: Num<'_>) -> Num<'_> {
    if x.ty.has_quick_operations() {
        return x.quick(Quick::Exp2);
    }
    let [significand, exponent] = exp2_parts(x);
    significand * x.power_of_two(exponent)
}

fn exp10(x: Num<'_>) -> Num<'_> {
    let by_polynomial = || {
        let limit = exponent_limit(x) * LOG10_2;
        let x = x.clamp(-limit, limit);
        let count = (x * LOG2_10).rint();
        (small_expm1(LOG10_2_PARTS.subtract_multiple(count, x) * LN_10) + 1.0)
            .scaled(count.small_whole_to_int())
    };
    if_fine_exp2(x, || exp2_of_product(x, LOG2_10), by_polynomial)
}

fn expm1(x: Num<'_>) -> Num<'_> {
    let limited = x.clamp(-50.0, (f64::from(x.bias()) + 1.4) * LN_2);
    let count = (limited * LOG2_E).rint();
    let small = small_expm1(LN_2_PARTS.subtract_multiple(count, limited));
    let half = x.power_of_two(count.small_whole_to_int() - 1);
    (half.mad(small, half - 0.5) * 2.0).replace_if(count.eq(0.0), small.with_sign_of(x))
}

/// The terms of `log(x) = exponent * log(2) + fraction + small`.
struct LogParts<'a> {
    /// An `int`.
    exponent: Num<'a>,
    /// This term is exact.
    fraction: Num<'a>,
    small: Num<'a>,
    /// `fraction / (fraction + 2)`, in which the series is written.
    ratio: Num<'a>,
}

impl<'a> LogParts<'a> {
    fn of(x: Num<'a>) -> Self {
        let [significand, exponent] = x.split(FRAC_1_SQRT_2);
        let fraction = significand - 1.0;
        // The ratio only enters terms that are below a twentieth of the logarithm.
        let ratio = rough_quotient(fraction, fraction + 2.0);
        let square = ratio * ratio;
        let second_term = fraction * fraction * 0.5;
        let small = ratio.mad(square.mad(LOG.evaluate(square), second_term), -second_term);
        Self { exponent, fraction, small, ratio }
    }

    fn sum(self) -> Num<'a> {
        let Self { exponent, fraction, small, .. } = self;
        let ln_2 = LN_2_PARTS.constants_for(fraction);
        let exponent = exponent.cast(fraction.ty);
        exponent.mad(ln_2[0], exponent.mad(ln_2[1], small) + fraction)
    }
}

/// Replaces `logarithm` with the right special value where `x` is not positive and finite.
pub fn log_special_cases<'a>(x: Num<'a>, logarithm: Num<'a>) -> Num<'a> {
    logarithm
        .replace_if(!x.is_finite(), x)
        .replace_if(x.lt(0.0), NAN)
        .replace_if(x.eq(0.0), -INFINITY)
}

pub fn log(x: Num<'_>) -> Num<'_> {
    log_special_cases(x, LogParts::of(x).sum())
}

fn log2(x: Num<'_>) -> Num<'_> {
    let LogParts { exponent, fraction, small, .. } = LogParts::of(x);
    log_special_cases(x, fraction.mad(LOG2_E, small * LOG2_E) + exponent.cast(x.ty))
}

fn log10(x: Num<'_>) -> Num<'_> {
    let LogParts { exponent, fraction, small, .. } = LogParts::of(x);
    let exponent = exponent.cast(x.ty);
    let log10_2 = LOG10_2_PARTS.constants_for(x);
    let rest = fraction.mad(LOG10_E, small.mad(LOG10_E, exponent * log10_2[1]));
    log_special_cases(x, exponent.mad(log10_2[0], rest))
}

fn log1p(x: Num<'_>) -> Num<'_> {
    let sum = x + 1.0;
    let mut parts = LogParts::of(sum);
    // What the sum has lost is added back, over the sum.
    let lost = x - (sum - 1.0);
    let without_division = || {
        // This reciprocal is rough, except near 1, where the loss matters.
        let inverse = parts.ratio.mad(-2.0, 1.0) * x.power_of_two(-parts.exponent.min(100));
        lost.mad(inverse, parts.small)
    };
    parts.small = x.if_quick(without_division, || parts.small + lost / sum);
    log_special_cases(sum, parts.sum()).replace_if(sum.eq(1.0), x)
}

/// Returns `exp(|x|) / 2` and `exp(-|x|) / 2`, without overflowing in between.
fn half_exponentials(x: Num<'_>) -> [Num<'_>; 2] {
    let [significand, exponent] = exp_parts(x.abs().at_most((f64::from(x.bias()) + 2.4) * LN_2));
    let rising = significand * x.power_of_two(exponent - 3) * 4.0;
    [rising, rough_quotient_or_tiny(0.25, rising)]
}

fn sinh(x: Num<'_>) -> Num<'_> {
    let a = x.abs();
    let square = x * x;
    let [rising, falling] = half_exponentials(x);
    (rising - falling)
        .replace_if(a.lt(1.0), (a * square).mad(SINH.evaluate(square), a))
        .with_sign_of(x)
}

fn cosh(x: Num<'_>) -> Num<'_> {
    let [rising, falling] = half_exponentials(x);
    (rising + falling).replace_if(x.eq(0.0), 1.0)
}

fn tanh(x: Num<'_>) -> Num<'_> {
    // In `float`, the series reaches to where the quick exponential's error has too little weight.
    let (series, reach) = x.by_format((&WIDE_TANH, 1.2), (&TANH, 0.625));
    let a = x.abs();
    let square = x * x;
    let power = rough_exp2(a.at_most(20.0) * (2.0 * LOG2_E));
    let large = rough_quotient(x.like(1.0), power + 1.0).mad(-2.0, 1.0);
    (a * square).mad(series.evaluate(square), a).replace_if(a.ge(reach), large).with_sign_of(x)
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
    log_of_sum(a, a + rough_quotient(square, close_root(square + 1.0) + 1.0)).with_sign_of(x)
}

fn acosh(x: Num<'_>) -> Num<'_> {
    let t = x - 1.0;
    log_of_sum(x, t + close_root(t.mad(t, t * 2.0))).replace_if(x.lt(1.0), NAN)
}

fn atanh(x: Num<'_>) -> Num<'_> {
    let a = x.abs();
    let ratio = rough_quotient(a + a, 1.0 - a);
    let result = log1p(ratio.mad(a, a + a).replace_if(a.ge(0.5), ratio)) * 0.5;
    // An exact division gives these by itself.
    let with_edges = || result.replace_if(a.ge(1.0), x.like(NAN).replace_if(a.eq(1.0), INFINITY));
    x.if_quick(with_edges, || result).with_sign_of(x)
}
