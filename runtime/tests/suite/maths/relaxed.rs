//! `half_*`, `native_*` and relaxed maths keep their looser bounds, and take the quick
//! instructions.

use std::f64::consts::PI;

use petrary::Source;
use test_support::{Executor, assert_mentions, device_test, is_lavapipe};

use super::references::{Reference, powr};
use super::{FLOAT, Row, Sample, Subject};

#[derive(Clone, Copy)]
enum Bound {
    Ulps(f64),
    /// In units of `3 + floor(2|x|)` ulps.
    Exponential,
    /// In units of 2^-21 from 0.5 to 2, and of 3 ulps elsewhere.
    Logarithm,
    /// In units of 2^-11, from -pi to pi.
    Wave,
    /// In ulps, only where neither the sine nor the cosine is small.
    Tangent,
}

use Bound::*;

/// Each function's call after `native_` or `half_`, its call under relaxed maths, its bound there,
/// and its reference.
const FUNCTIONS: &[(&str, &str, Bound, Reference)] = &[
    ("cos(a)", "cos(a)", Wave, |x, _| x.cos()),
    ("divide(a, b)", "a / b", Ulps(2.5), |x, y| x / y),
    ("exp(a)", "exp(a)", Exponential, |x, _| x.exp()),
    ("exp10(a)", "exp10(a)", Ulps(8192.0), |x, _| 10f64.powf(x)),
    ("exp2(a)", "exp2(a)", Exponential, |x, _| x.exp2()),
    ("log(a)", "log(a)", Logarithm, |x, _| x.ln()),
    ("log10(a)", "log10(a)", Logarithm, |x, _| x.log10()),
    ("log2(a)", "log2(a)", Logarithm, |x, _| x.log2()),
    ("powr(a, b)", "powr(a, b)", Ulps(8192.0), powr),
    ("recip(a)", "1 / a", Ulps(2.5), |x, _| x.recip()),
    ("rsqrt(a)", "rsqrt(a)", Ulps(2.0), |x, _| x.sqrt().recip()),
    ("sin(a)", "sin(a)", Wave, |x, _| x.sin()),
    ("sqrt(a)", "sqrt(a)", Ulps(3.0), |x, _| x.sqrt()),
    ("tan(a)", "tan(a)", Tangent, |x, _| x.tan()),
    ("", "a / 3", Ulps(2.5), |x, _| x / 3.0),
    ("", "pow(a, b)", Ulps(8192.0), f64::powf),
    ("", "pown(a, n)", Ulps(8192.0), |x, y| x.powf((y as i32).into())),
    ("", "(sincos(a, &c), c)", Wave, |x, _| x.cos()),
    ("", "tanh(a)", Ulps(8192.0), |x, _| x.tanh()),
];

fn prefixed(prefix: &str) -> Vec<(String, Bound, Reference)> {
    let named = FUNCTIONS.iter().filter(|row| !row.0.is_empty());
    named
        .map(|&(name, _, bound, reference)| (format!("{prefix}{name}"), bound, reference))
        .collect()
}

fn is_subnormal(x: f64) -> bool {
    x != 0.0 && x.abs() < FLOAT.least_normal()
}

/// Returns a sample's error, or zero where relaxed maths promises nothing: special values, numbers
/// that may be flushed, and powers with large exponents.
fn relaxed_error(call: &str, bound: Bound, sample: Sample) -> f64 {
    let Sample { operands: [x, y], exact, result, .. } = sample;
    let is_ordinary = |x: f64| (2f64.powi(-125)..2f64.powi(126)).contains(&x.abs());
    let takes_two = call.contains(['b', ',']) && !call.contains('&');
    if !is_ordinary(x)
        || !is_ordinary(exact)
        || takes_two && !is_ordinary(y)
        || call.contains("pow") && y.abs() > 256.0
    {
        return 0.0;
    }
    let ulps = FLOAT.excess(sample).abs();
    let distance = (result - exact).abs();
    match bound {
        Exponential => ulps / (3.0 + (2.0 * x.abs()).floor()),
        Logarithm if (0.5..=2.0).contains(&x) => distance * 2f64.powi(21),
        Logarithm => ulps / 3.0,
        Wave | Tangent if x.abs() > PI => 0.0,
        Wave => distance * 2f64.powi(11),
        Tangent if !(0.25..4.0).contains(&exact.abs()) => 0.0,
        Ulps(_) | Tangent => ulps,
    }
}

fn check_relaxed(executor: Executor, options: &str, functions: &[(String, Bound, Reference)]) {
    let on_lavapipe = matches!(executor, Executor::Device(device) if is_lavapipe(device));
    let rows = functions.iter().map(|&(ref call, bound, reference)| Row {
        call,
        bound: match bound {
            Ulps(ulps) => ulps,
            Tangent => 8192.0,
            // lavapipe's `exp2` errs by up to 3.02 ulps where OpenCL allows 3.
            Exponential if on_lavapipe => 1.05,
            _ => 1.0,
        },
        reference,
        error: Box::new(move |sample| relaxed_error(call, bound, sample)),
    });
    FLOAT.check(Subject::Real(executor), options, &rows.collect::<Vec<_>>());
}

#[device_test]
fn relaxed_maths_keeps_its_bounds(executor: Executor) {
    let calls =
        FUNCTIONS.iter().map(|&(_, call, bound, reference)| (call.into(), bound, reference));
    check_relaxed(executor, "-cl-fast-relaxed-math", &calls.collect::<Vec<_>>());
}

#[device_test]
fn native_functions_are_as_good_as_relaxed_ones(executor: Executor) {
    check_relaxed(executor, "", &prefixed("native_"));
}

#[device_test]
fn the_half_family_keeps_its_bounds(executor: Executor) {
    let functions = prefixed("half_");
    let error = |sample: Sample| {
        let may_flush = sample.operands.into_iter().chain([sample.exact]).any(is_subnormal);
        if may_flush { 0.0 } else { FLOAT.excess(sample).abs() }
    };
    let rows = functions.iter().map(|&(ref call, _, reference)| Row {
        call,
        bound: 8192.0,
        reference,
        error: Box::new(error),
    });
    FLOAT.check(Subject::Real(executor), "", &rows.collect::<Vec<_>>());
}

#[test]
fn the_quick_instructions_are_taken() {
    let code = |target: &str, options: &str, expression: &str| {
        let text = format!(
            "kernel void k(global float *x) {{ float a = x[0], b = x[1]; x[0] = {expression}; }}"
        );
        let code = Source::new("quick.cl", text)
            .options(options)
            .compile(&target.parse().unwrap(), None)
            .unwrap()
            .code;
        String::from_utf8(code).unwrap()
    };
    for (target, instructions) in [
        ("ptx:sm_90", ["ex2.approx", "lg2.approx", "sin.approx", "rsqrt.approx", "div.approx"]),
        (
            "opencl-c",
            ["native_exp2(", "native_log2(", "native_sin(", "native_rsqrt(", "native_divide("],
        ),
        ("wgsl", ["(exp2(", "(log2(", "(sin(", "(inverseSqrt(", " / "]),
    ] {
        let exact = "exp(a) + log(a) + sin(a) + rsqrt(a) + a / b";
        let rough =
            "half_exp(a) + half_log(a) + native_sin(a) + half_rsqrt(a) + native_divide(a, b)";
        for code in [code(target, "-cl-fast-relaxed-math", exact), code(target, "", rough)] {
            assert_mentions(&code, &instructions);
        }
        // The quick sine is too rough for the default bounds on every target.
        assert!(!code(target, "", exact).contains(instructions[2]));
    }
}
