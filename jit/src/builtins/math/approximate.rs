//! Approximate maths functions, which trade accuracy for the quick instructions.
//!
//! `native_*` promise no accuracy. `half_*` stay within 8,192 ulps and keep all special values. A
//! row named `relaxed.*` replaces the `float` function under relaxed maths, within the
//! specification's bounds for that mode.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use super::coefficients::TANH;
use super::exponential::log_special_cases;
use super::power::{power_special_cases, powr_is_undefined, square_or_call};
use super::quick::divide_full_range;
use super::trigonometric::Angle;
use super::{INFINITY, NAN};
use crate::builtins::Implementation::{Inline, OutOfLine, TwoResults};
use crate::builtins::TypePattern::{T, VectorOf, Writes};
use crate::builtins::{Builtin, CScalar, Num, TypeSet, row};
use crate::ir::Quick::{Cos, Exp2, InverseSqrt, Log2, Sin, Sqrt};
use crate::ir::TargetFeature;

const SHORT: TypeSet = TypeSet::between(CScalar::Half, CScalar::Float);

/// Builds the table. Each line under `native` has a name, the parameters and the body, and gives
/// the rows `native_NAME` and `relaxed.NAME`.
macro_rules! rows {
    (native { $($name:literal [$($param:expr),*] $body:expr;)* } $($other:expr,)*) => {&[
        $(
            row(concat!("native_", $name), SHORT, &[$($param),*], T, Inline($body)),
            row(concat!("relaxed.", $name), SHORT, &[$($param),*], T, Inline($body)),
        )*
        $($other,)*
    ]};
}

pub const BUILTINS: &[Builtin] = rows! {
    native {
        "sqrt" [T] |a| a[0].quick(Sqrt);
        "rsqrt" [T] |a| a[0].quick(InverseSqrt);
        "exp" [T] |a| (a[0] * LOG2_E).quick(Exp2);
        "exp2" [T] |a| a[0].quick(Exp2);
        "exp10" [T] |a| (a[0] * LOG2_10).quick(Exp2);
        "log" [T] |a| a[0].quick(Log2) * LN_2;
        "log2" [T] |a| a[0].quick(Log2);
        "log10" [T] |a| a[0].quick(Log2) * LOG10_2;
        "sin" [T] |a| a[0].quick(Sin);
        "cos" [T] |a| a[0].quick(Cos);
        "tan" [T] |a| a[0].quick(Sin).quick_divide(a[0].quick(Cos));
        "powr" [T, T] |a| power(a[0], a[1]);
    }
    row("native_recip", SHORT, &[T], T, Inline(|a| a[0].like(1.0).quick_divide(a[0]))),
    row("native_divide", SHORT, &[T, T], T, Inline(|a| a[0].quick_divide(a[1]))),
    row("relaxed.sincos", SHORT, &[T, Writes(&T)], T, TwoResults(|a| sincos(a[0]))),
    // This uses the device's own instruction, even where that is not known to round once.
    row("relaxed.fma", TypeSet::FLOATS, &[T, T, T], T, Inline(|a| a[0].mad(a[1], a[2]))),
    row("relaxed.tanh", SHORT, &[T], T, Inline(|a| tanh(a[0]))),
    row("relaxed.pow", SHORT, &[T, T], T, Inline(relaxed_pow)),
    row("relaxed.pown", SHORT, &[T, VectorOf(CScalar::Int)], T, Inline(relaxed_pown)),
    row("half_recip", SHORT, &[T], T, Inline(|a| a[0].like(1.0).quick_divide(a[0]))),
    row("half_divide", SHORT, &[T, T], T, Inline(|a| divide_full_range(a[0], a[1]))),
    row("half_sqrt", SHORT, &[T], T, Inline(|a| a[0].quick(Sqrt))),
    row("half_rsqrt", SHORT, &[T], T, Inline(|a| a[0].quick(InverseSqrt))),
    row("half_exp", SHORT, &[T], T, Inline(|a| half_exp2(a[0] * LOG2_E))),
    row("half_exp2", SHORT, &[T], T, Inline(|a| half_exp2(a[0]))),
    row("half_exp10", SHORT, &[T], T, Inline(|a| half_exp2(a[0] * LOG2_10))),
    row("half_log", SHORT, &[T], T, Inline(|a| half_log2(a[0]) * LN_2)),
    row("half_log2", SHORT, &[T], T, Inline(|a| half_log2(a[0]))),
    row("half_log10", SHORT, &[T], T, Inline(|a| half_log2(a[0]) * LOG10_2)),
    row("half_powr", SHORT, &[T, T], T, OutOfLine(|a| half_powr(a[0], a[1]))),
    // The quick instructions have an absolute error, which is too large near each zero.
    row("half_sin", SHORT, &[T], T, OutOfLine(|a| Angle::from_radians(a[0]).sin())),
    row("half_cos", SHORT, &[T], T, OutOfLine(|a| Angle::from_radians(a[0]).cos())),
    row("half_tan", SHORT, &[T], T, OutOfLine(|a| Angle::from_radians(a[0]).tan())),
};

/// Returns `x^y` for `x >= 0`. Zero is a special case, since Vulkan and WGSL leave its logarithm
/// undefined.
fn power<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    (x.quick(Log2) * y)
        .quick(Exp2)
        .replace_if(x.eq(0.0), x.like(0.0).replace_if(y.has_sign(), INFINITY))
}

fn sincos(x: Num<'_>) -> [Num<'_>; 2] {
    [x.quick(Sin), x.quick(Cos)]
}

fn relaxed_pow<'a>(args: &[Num<'a>]) -> Num<'a> {
    square_or_call(args, args[0].ty.encode(2.0), "relaxed.pow", pow)
}

fn relaxed_pown<'a>(args: &[Num<'a>]) -> Num<'a> {
    square_or_call(args, 2, "relaxed.pown", pown)
}

fn signed_power<'a>(x: Num<'a>, y: Num<'a>, is_odd: Num<'a>) -> Num<'a> {
    power(x.abs(), y).negated_if(is_odd & x.has_sign()).replace_if(y.eq(0.0), 1.0)
}

fn pow<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    signed_power(x, y, (y * 0.5).trunc().ne(y * 0.5))
}

fn pown<'a>(x: Num<'a>, n: Num<'a>) -> Num<'a> {
    signed_power(x, n.cast(x.ty), (n & 1).ne(0))
}

fn tanh(x: Num<'_>) -> Num<'_> {
    let a = x.abs().clamp(0.0, 20.0);
    let square = x * x;
    let large = 1.0 - x.like(2.0).quick_divide((a * (2.0 * LOG2_E)).quick(Exp2) + 1.0);
    large.replace_if(a.lt(0.625), (a * square).mad(TANH.evaluate(square), a)).with_sign_of(x)
}

/// Returns `2^x` quickly, and correctly for infinity and NaN.
pub fn total_exp2(x: Num<'_>) -> Num<'_> {
    x.if_target_has(TargetFeature::FineExp2, || x.quick(Exp2), || half_exp2(x))
}

fn half_exp2(x: Num<'_>) -> Num<'_> {
    x.quick(Exp2)
        .replace_if(x.ge(128.0), INFINITY)
        .replace_if(x.lt(-126.0), 0.0)
        .replace_if(x.is_nan(), x)
}

/// Returns `log2(x)`. Within `reach` of 1, where the quick instruction's absolute error is too
/// large, it uses a Taylor series.
fn fine_log2(x: Num<'_>, terms: i32, reach: f64) -> Num<'_> {
    let f = x - 1.0;
    let coefficient =
        |power: i32| x.like(LOG2_E / f64::from(if power % 2 == 0 { -power } else { power }));
    let series =
        (1..terms).rev().fold(coefficient(terms), |sum, power| sum.mad(f, coefficient(power)));
    x.quick(Log2).replace_if(f.abs().lt(reach), f * series)
}

fn half_log2(x: Num<'_>) -> Num<'_> {
    log_special_cases(x, fine_log2(x, 2, 1.0 / 128.0))
}

/// Needs a longer series than `half_log2`, since the exponent multiplies the logarithm's error by
/// up to 128.
fn half_powr<'a>(x: Num<'a>, y: Num<'a>) -> Num<'a> {
    power_special_cases(x, y, half_exp2(fine_log2(x, 6, 0.125) * y))
        .replace_if(powr_is_undefined(x, y), NAN)
}
