//! The maths functions against `libm`, with multiplications and additions both fused and apart.
//!
//! For `double` the reference has an error of its own, of up to an ulp or so, which counts against the bound.

use std::f64::consts::{FRAC_PI_2, PI};

use petrary_jit::ir::{Binary, Builder, Op};

use crate::support::*;

type Reference = fn(f64, f64) -> f64;

/// `sin(pi x)` and `cos(pi x)`, with the zeros that the specification asks for.
fn turned(x: f64) -> (f64, f64) {
    let (rest, quarters) = libm::remquo(x.abs(), 0.5);
    let (sine, cosine) = (rest * PI).sin_cos();
    let (sine, cosine) = [(sine, cosine), (cosine, -sine), (-sine, -cosine), (-cosine, sine)][quarters as usize & 3];
    ((sine + 0.0) * 1f64.copysign(x), cosine + 0.0)
}

fn powr(x: f64, y: f64) -> f64 {
    let is_undefined =
        x < 0.0 || x.is_nan() || y.is_nan() || (x == 0.0 || x.is_infinite()) && y == 0.0 || x == 1.0 && y.is_infinite();
    if is_undefined { f64::NAN } else { libm::pow(x.abs(), y) }
}

fn rootn(x: f64, y: f64) -> f64 {
    let n = f64::from(y as i32);
    if n == 0.0 || x < 0.0 && n % 2.0 == 0.0 {
        return f64::NAN;
    }
    // The second factor mends the rounding of `1 / n`.
    let mending = if x == 0.0 || !x.is_finite() { 0.0 } else { x.abs().ln() * (-n).mul_add(1.0 / n, 1.0) / n };
    let root = libm::pow(x.abs(), 1.0 / n);
    (if root.is_finite() { root.mul_add(mending, root) } else { root }).copysign(if n % 2.0 == 0.0 { 1.0 } else { x })
}

/// What to evaluate, the bound in ulps, and the exact value.
const FUNCTIONS: &[(&str, f64, Reference)] = &[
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
    ("cospi(a)", 4.0, |x, _| turned(x).1),
    ("erf(a)", 16.0, |x, _| libm::erf(x)),
    ("erfc(a)", 16.0, |x, _| libm::erfc(x)),
    ("exp(a)", 3.0, |x, _| libm::exp(x)),
    ("exp10(a)", 3.0, |x, _| libm::pow(10.0, x)),
    ("exp2(a)", 3.0, |x, _| libm::exp2(x)),
    ("expm1(a)", 3.0, |x, _| libm::expm1(x)),
    ("fdim(a, b)", 0.5, libm::fdim),
    ("floor(a)", 0.0, |x, _| x.floor()),
    ("fmod(a, b)", 0.0, libm::fmod),
    ("fract(a, &c)", 1.0, |x, _| if x == 0.0 || x.is_infinite() { 0f64.copysign(x) } else { x - x.floor() }),
    ("(fract(a, &c), c)", 0.0, |x, _| x.floor()),
    ("frexp(a, &n)", 0.0, |x, _| libm::frexp(x).0),
    ("(frexp(a, &n), n)", 0.0, |x, _| if x.is_finite() { libm::frexp(x).1.into() } else { 0.0 }),
    ("hypot(a, b)", 4.0, libm::hypot),
    ("ilogb(a)", 0.5, |x, _| if x.is_nan() { i32::MAX } else { libm::ilogb(x) }.into()),
    ("ldexp(a, n)", 0.5, |x, y| libm::ldexp(x, y as i32)),
    ("lgamma(fabs(a))", 16.0, |x, _| libm::lgamma(x.abs())),
    ("(lgamma_r(a, &n), n * isfinite(a))", 0.0, |x, _| {
        if x <= 0.0 && x.fract() == 0.0 || !x.is_finite() { 0.0 } else { libm::lgamma_r(x).1.into() }
    }),
    ("log(a)", 3.0, |x, _| libm::log(x)),
    ("log10(a)", 3.0, |x, _| libm::log10(x)),
    ("log1p(a)", 2.0, |x, _| libm::log1p(x)),
    ("log2(a)", 3.0, |x, _| libm::log2(x)),
    ("logb(a)", 0.0, |x, _| if x == 0.0 || !x.is_finite() { x.abs().ln() } else { libm::ilogb(x).into() }),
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
    ("sin(a)", 4.0, |x, _| libm::sin(x)),
    ("(sincos(a, &c), c)", 4.0, |x, _| libm::cos(x)),
    ("sinh(a)", 4.0, |x, _| libm::sinh(x)),
    ("sinpi(a)", 4.0, |x, _| turned(x).0),
    ("tan(a)", 5.0, |x, _| libm::tan(x)),
    ("tanh(a)", 5.0, |x, _| libm::tanh(x)),
    ("tanpi(a)", 6.0, |x, _| turned(x).0 / turned(x).1),
    ("tgamma(a)", 16.0, |x, _| libm::tgamma(x)),
    ("trunc(a)", 0.0, |x, _| x.trunc()),
];

fn inputs(is_single: bool) -> Vec<[f64; 2]> {
    let (tiny, huge) = if is_single { (1e-45, f32::MAX.into()) } else { (5e-324, f64::MAX) };
    let edges =
        [0.0, 0.5, 1.0, 2.0, 3.0, tiny, huge, f64::INFINITY].into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]);
    let mut pairs: Vec<_> = edges.clone().flat_map(|x| edges.clone().map(move |y| [x, y])).collect();
    let mut random = Random(4);
    let mut number = || {
        let (bits, unit) = (random.bits(), random.bits() as i64 as f64 / 2f64.powi(63));
        match random.below(8) {
            0 | 1 if is_single => f32::from_bits(bits as u32).into(),
            0 | 1 => f64::from_bits(bits),
            2 => 1.0 + unit * 2f64.powi(-(random.below(30) as i32)),
            3 => (unit * 2f64.powi(random.below(24) as i32)).round() * FRAC_PI_2,
            4 => unit * [90.0, 180.0, 750.0][random.below(3)],
            _ => unit * 2f64.powi(random.below(8) as i32 - 2),
        }
    };
    let count = std::env::var("PETRARY_TEST_SAMPLES").map_or(400, |count| count.parse().unwrap());
    pairs.extend((0..count).map(|_| [number(), number()]));
    pairs.into_iter().map(|pair| pair.map(|x| if is_single { (x as f32).into() } else { x })).collect()
}

fn ulps(result: f64, exact: f64, is_single: bool) -> f64 {
    let (digits, least, beyond) = if is_single { (24, -149, 2f64.powi(128)) } else { (53, -1074, f64::MAX) };
    match (result, exact) {
        _ if result.is_nan() && exact.is_nan() => 0.0,
        _ if result.is_nan() || exact.is_nan() || result.is_sign_negative() != exact.is_sign_negative() => {
            f64::INFINITY
        }
        _ if (exact == 0.0 || exact.is_infinite()) && result != exact && is_single => f64::INFINITY,
        _ => {
            let [result, exact] = [result, exact].map(|x| x.clamp(-beyond, beyond));
            let exponent = if exact == 0.0 { least } else { (libm::frexp(exact).1 - digits).max(least) };
            libm::ldexp((result - exact).abs(), -exponent)
        }
    }
}

fn unfuse(formula: &mut Formula) {
    for function in &mut formula.module.functions {
        Builder::rewrite(function, &mut |builder, inst| {
            let product = matches!(inst.op, Op::MulAdd | Op::Fma)
                .then(|| builder.binary(Binary::FMul, inst.args[0], inst.args[1]))?;
            Some([builder.binary(Binary::FAdd, product, inst.args[2])].into_iter().collect())
        });
    }
}

fn check(ty: &str) {
    let is_single = ty == "float";
    let (pairs, mut failures) = (inputs(is_single), String::new());
    let encode = |x: f64| if is_single { (x as f32).to_bits().into() } else { x.to_bits() };
    let decode = |bits: u64| if is_single { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
    let bits: Vec<_> = pairs.iter().map(|&[x, y]| [encode(x), encode(y), 0]).collect();
    for &(call, bound, reference) in FUNCTIONS {
        let mut formula = Formula::new(ty, ty, &format!("int n = b; r = {call}"));
        let fused = formula.apply(&bits);
        unfuse(&mut formula);
        let results = fused.into_iter().chain(formula.apply(&bits)).map(decode);
        let errors = results
            .zip(pairs.iter().cycle())
            .map(|(result, &[x, y])| (ulps(result, reference(x, y), is_single), x, y, result));
        let (error, x, y, result) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("{ty} {call}: {error:.2} of {bound} ulps");
        if error > bound {
            failures += &format!("{call} of {x:e}, {y:e} gives {result:e}, {error} ulps from {:e}\n", reference(x, y));
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn float_keeps_its_bounds() {
    check("float");
}

#[test]
fn double_keeps_its_bounds() {
    check("double");
}

#[test]
fn powers_that_can_be_exact_are() {
    let powers = (2..40u64).flat_map(|base| (0..50).map(move |exponent| (base, exponent)));
    let exact: Vec<_> =
        powers.filter_map(|(base, exponent)| Some((base, exponent, base.checked_pow(exponent)?))).collect();
    for (ty, limit) in [("float", 1 << 24), ("double", 1 << 53)] {
        let fitting = || exact.iter().filter(|power| power.2 <= limit);
        let inputs: Vec<_> = fitting().map(|&(base, exponent, _)| [base, exponent.into(), 0]).collect();
        let results = Formula::new("ulong", "ulong", &format!("r = pow(({ty})a, ({ty})b)")).apply(&inputs);
        assert_eq!(results, fitting().map(|power| power.2).collect::<Vec<_>>());
    }
}
