//! Each function with its bound, and its value by `libm`.

use std::f64::consts::PI;

pub type Reference = fn(f64, f64) -> f64;

/// Returns `sin(pi x)` and `cos(pi x)`, with the signed zeros that the specification asks for.
fn sin_cos_pi(x: f64) -> (f64, f64) {
    let (rest, quarters) = libm::remquo(x.abs(), 0.5);
    let (sine, cosine) = (rest * PI).sin_cos();
    let (sine, cosine) =
        [(sine, cosine), (cosine, -sine), (-sine, -cosine), (-cosine, sine)][quarters as usize & 3];
    ((sine + 0.0) * 1f64.copysign(x), cosine + 0.0)
}

pub fn powr(x: f64, y: f64) -> f64 {
    let is_undefined = x < 0.0
        || x.is_nan()
        || y.is_nan()
        || (x == 0.0 || x.is_infinite()) && y == 0.0
        || x == 1.0 && y.is_infinite();
    if is_undefined { f64::NAN } else { libm::pow(x.abs(), y) }
}

fn rootn(x: f64, y: f64) -> f64 {
    let n = f64::from(y as i32);
    if n == 0.0 || x < 0.0 && n % 2.0 == 0.0 {
        return f64::NAN;
    }
    // This term corrects for the rounding of `1 / n`.
    let correction = if x == 0.0 || !x.is_finite() {
        0.0
    } else {
        x.abs().ln() * (-n).mul_add(1.0 / n, 1.0) / n
    };
    let root = libm::pow(x.abs(), 1.0 / n);
    (if root.is_finite() { root.mul_add(correction, root) } else { root })
        .copysign(if n % 2.0 == 0.0 { 1.0 } else { x })
}

/// Each function's call, its bound in ulps, and its reference.
pub const FUNCTIONS: &[(&str, f64, Reference)] = &[
    ("a / b", 2.5, |x, y| x / y),
    ("acos(a)", 4.0, |x, _| libm::acos(x)),
    ("acosh(a)", 4.0, |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    ("acospi(a)", 5.0, |x, _| libm::acos(x) / PI),
    ("asin(a)", 4.0, |x, _| libm::asin(x)),
    ("asinh(a)", 4.0, |x, _| libm::asinh(x)),
    ("asinpi(a)", 5.0, |x, _| libm::asin(x) / PI),
    ("atan(a)", 5.0, |x, _| libm::atan(x)),
    ("atan2(a, b)", 6.0, libm::atan2),
    ("atan2pi(a, b)", 6.0, |y, x| libm::atan2(y, x) / PI),
    ("atanh(a)", 5.0, |x, _| libm::atanh(x)),
    ("atanpi(a)", 5.0, |x, _| libm::atan(x) / PI),
    ("cbrt(a)", 2.0, |x, _| libm::cbrt(x)),
    ("ceil(a)", 0.0, |x, _| x.ceil()),
    ("copysign(a, b)", 0.0, f64::copysign),
    ("cos(a)", 4.0, |x, _| libm::cos(x)),
    ("cosh(a)", 4.0, |x, _| libm::cosh(x)),
    ("cospi(a)", 4.0, |x, _| sin_cos_pi(x).1),
    ("erf(a)", 16.0, |x, _| libm::erf(x)),
    ("erfc(a)", 16.0, |x, _| libm::erfc(x)),
    ("exp(a)", 3.0, |x, _| libm::exp(x)),
    ("exp10(a)", 3.0, |x, _| libm::pow(10.0, x)),
    ("exp2(a)", 3.0, |x, _| libm::exp2(x)),
    ("expm1(a)", 3.0, |x, _| libm::expm1(x)),
    ("fdim(a, b)", 0.5, libm::fdim),
    ("floor(a)", 0.0, |x, _| x.floor()),
    ("fmod(a, b)", 0.0, libm::fmod),
    ("fract(a, &c)", 1.0, |x, _| {
        if x == 0.0 || x.is_infinite() { 0f64.copysign(x) } else { x - x.floor() }
    }),
    ("(fract(a, &c), c)", 0.0, |x, _| x.floor()),
    ("frexp(a, &n)", 0.0, |x, _| libm::frexp(x).0),
    ("(frexp(a, &n), n)", 0.0, |x, _| if x.is_finite() { libm::frexp(x).1.into() } else { 0.0 }),
    ("hypot(a, b)", 4.0, libm::hypot),
    ("ilogb(a)", 0.5, |x, _| if x.is_nan() { i32::MAX } else { libm::ilogb(x) }.into()),
    ("ldexp(a, n)", 0.5, |x, y| libm::ldexp(x, y as i32)),
    ("lgamma(fabs(a))", 16.0, |x, _| libm::lgamma(x.abs())),
    ("(lgamma_r(a, &n), n * isfinite(a))", 0.0, |x, _| {
        if x <= 0.0 && x.fract() == 0.0 || !x.is_finite() {
            0.0
        } else {
            libm::lgamma_r(x).1.into()
        }
    }),
    ("log(a)", 3.0, |x, _| libm::log(x)),
    ("log10(a)", 3.0, |x, _| libm::log10(x)),
    ("log1p(a)", 2.0, |x, _| libm::log1p(x)),
    ("log2(a)", 3.0, |x, _| libm::log2(x)),
    (
        "logb(a)",
        0.0,
        |x, _| if x == 0.0 || !x.is_finite() { x.abs().ln() } else { libm::ilogb(x).into() },
    ),
    ("modf(a, &c)", 0.0, |x, _| libm::modf(x).0),
    ("pow(a, b)", 16.0, libm::pow),
    ("pown(a, n)", 16.0, |x, y| libm::pow(x, (y as i32).into())),
    ("powr(a, b)", 16.0, powr),
    ("remainder(a, b)", 0.0, libm::remainder),
    ("(remquo(a, b, &n), n % 8)", 0.0, |x, y| (libm::remquo(x, y).1 % 8).into()),
    ("rint(a)", 0.0, |x, _| x.round_ties_even()),
    ("rootn(a, n)", 16.0, rootn),
    ("round(a)", 0.0, |x, _| x.round()),
    ("rsqrt(a)", 2.0, |x, _| 1.0 / x.sqrt()),
    ("sqrt(a)", 3.0, |x, _| x.sqrt()),
    ("sin(a)", 4.0, |x, _| libm::sin(x)),
    ("(sincos(a, &c), c)", 4.0, |x, _| libm::cos(x)),
    ("sinh(a)", 4.0, |x, _| libm::sinh(x)),
    ("sinpi(a)", 4.0, |x, _| sin_cos_pi(x).0),
    ("tan(a)", 5.0, |x, _| libm::tan(x)),
    ("tanh(a)", 5.0, |x, _| libm::tanh(x)),
    ("tanpi(a)", 6.0, |x, _| sin_cos_pi(x).0 / sin_cos_pi(x).1),
    ("tgamma(a)", 16.0, |x, _| libm::tgamma(x)),
    ("trunc(a)", 0.0, |x, _| x.trunc()),
];
