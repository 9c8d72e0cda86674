//! Halves, float atomics and approximations, as NVRTC compiles them.

use crate::nvrtc;
use crate::refusals::{HOPPER, run_for};

/// A 16-bit format, with the CUDA that uses it.
struct HalfFormat {
    /// Defines the type `H`, its pair `H2`, and the functions whose names differ between formats.
    prelude: &'static str,
    precision: i32,
    least_exponent: i32,
    greatest: f64,
}

const F16: HalfFormat = HalfFormat {
    prelude: "\n#include <cuda_fp16.h>
        typedef __half H; typedef __half2 H2;
        #define DOWN __float2half_rd
        #define PAIR __floats2half2_rn\n",
    precision: 11,
    least_exponent: -14,
    greatest: 65504.0,
};

const BF16: HalfFormat = HalfFormat {
    prelude: "\n#include <cuda_bf16.h>
        typedef __nv_bfloat16 H; typedef __nv_bfloat162 H2;
        #define DOWN __float2bfloat16_rd
        #define PAIR __floats2bfloat162_rn\n",
    precision: 8,
    least_exponent: -126,
    greatest: f32::from_bits(0x7f7f_0000) as f64,
};

impl HalfFormat {
    fn ulp(&self, value: f64) -> f64 {
        let exponent = (value.abs().log2().floor() as i32).clamp(self.least_exponent, 200);
        2f64.powi(exponent + 1 - self.precision)
    }

    fn nearest(&self, value: f64) -> f64 {
        let rounded = (value / self.ulp(value)).round_ties_even() * self.ulp(value);
        if rounded.abs() > self.greatest { rounded * f64::INFINITY } else { rounded }
    }

    fn down(&self, value: f64) -> f64 {
        let rounded = (value / self.ulp(value)).floor() * self.ulp(value);
        if rounded.is_finite() { rounded.min(self.greatest) } else { rounded }
    }
}

fn truth(condition: bool) -> f64 {
    u8::from(condition).into()
}

/// An expression of the halves `a` and `b` and the pairs `ab` and `ba`, and its exact value.
type HalfFormula = (&'static str, fn(&HalfFormat, f64, f64) -> f64);

const HALF_FORMULAS: &[HalfFormula] = &[
    ("a + b", |_, a, b| a + b),
    ("a - b", |_, a, b| a - b),
    ("a * b", |_, a, b| a * b),
    ("__hfma(a, b, __hneg(a))", |_, a, b| a * b - a),
    ("__hfma_relu(a, b, H(1))", |_, a, b| if a * b + 1.0 < 0.0 { 0.0 } else { a * b + 1.0 }),
    ("__habs(a)", |_, a, _| a.abs()),
    ("__hmin(a, b) + H(0)", |_, a, b| a.min(b) + 0.0),
    ("__hmax_nan(a, b) + H(0)", |_, a, b| if a.is_nan() || a > b { a + 0.0 } else { b + 0.0 }),
    ("hfloor(a)", |_, a, _| a.floor()),
    ("a < b", |_, a, b| truth(a < b)),
    ("__hneu(a, b)", |_, a, b| truth(a != b)),
    ("H((double)a * 1.001)", |_, a, _| a * 1.001),
    ("H((int)a / 2 + 2049)", |_, a, _| (a as i32 / 2 + 2049).into()),
    ("DOWN(fabsf(a) * 1.001f)", |format, a, _| format.down((a.abs() as f32 * 1.001).into())),
    ("(ab - ba).x", |_, a, b| a - b),
    ("(ab - ba).y", |_, a, b| b - a),
    ("__hfma2(ab, ba, __hneg2(ab)).y", |_, a, b| a * b - b),
    ("__hlt2(ab, ba).y", |_, a, b| truth(b < a)),
    ("__hle2_mask(ab, ba) == 0xffff", |_, a, b| truth(a < b)),
];

fn check_halves(format: &HalfFormat) {
    let tiny = 3.0 * format.ulp(0.0);
    let values =
        [0.0, -0.0, 1.0, -2.5, 0.1, 1027.0, tiny, format.greatest, f64::INFINITY, f64::NAN]
            .map(|value| format.nearest(value) as f32);
    let width = 2 + HALF_FORMULAS.len();
    let mut body = format!(
        "float *row = data + i * {width}; H a = row[0], b = row[1];
        H2 ab = PAIR(row[0], row[1]), ba = __lowhigh2highlow(ab);"
    );
    for (index, (text, _)) in HALF_FORMULAS.iter().enumerate() {
        body += &format!("row[2 + {index}] = {text};");
    }
    let rows = values.iter().flat_map(|&a| values.map(|b| [vec![a], vec![b; width - 1]].concat()));
    let size = [values.len() as u32; 2];
    let Some(data) = nvrtc::run(format.prelude, "float", &body, size, rows.flatten().collect())
    else {
        return;
    };
    for row in data.chunks(width) {
        for ((text, host), result) in HALF_FORMULAS.iter().zip(&row[2..]) {
            let expected = format.nearest(host(format, row[0].into(), row[1].into())) as f32;
            assert_eq!(format!("{result:?}"), format!("{expected:?}"), "{text} of {:?}", &row[..2]);
        }
    }
}

#[test]
fn halves() {
    check_halves(&F16);
}

#[test]
fn brain_floats() {
    check_halves(&BF16);
}

#[test]
fn both_predicates_of_a_comparison() {
    let store = "selp.u32 %r1, 1, 0, %p; selp.u32 %r2, 1, 0, %q;
        st.global.v2.u32 [%rd0], {%r1, %r2};";
    for (body, expected) in [
        ("mov.b32 %r1, 0x3c00; mov.b32 %r2, 0x3c000000; setp.lt.f16x2 %p|%q, %r1, %r2;", [0, 1]),
        ("setp.eq.u32 %p, 0, 1; setp.lt.and.u32 %p|%q, 1, 2, !%p;", [1, 0]),
        ("setp.eq.u32 %p, 0, 0; setp.lt.xor.u32 %p|%q, 1, 2, %p;", [0, 1]),
    ] {
        assert_eq!(run_for(HOPPER, 1, &format!("{body} {store}")), Ok(expected), "{body}");
    }
}

#[test]
fn atomic_sums_of_halves_keep_subnormals() {
    for format in [F16, BF16] {
        let tiny = format.ulp(0.0);
        let body = format!(
            "__shared__ H2 sums[2];
            if (i < 2) sums[i] = PAIR(0, 0);
            __syncthreads();
            H2 *pair = (H2 *)data;
            atomicAdd(&sums[0].y, H(1));
            atomicAdd(sums + 1, PAIR(2, {tiny:e}));
            atomicAdd(&pair->x, H({tiny:e}));
            atomicAdd(pair, PAIR(0, {tiny:e}));
            __syncthreads();
            if (i == 0) {{ data[1] = pair->x; data[2] = pair->y; data[3] = sums[0].y;
                data[4] = sums[1].x; data[5] = sums[1].y; }}"
        );
        let Some(data) = nvrtc::run(format.prelude, "float", &body, [1, 40], vec![0f32; 6]) else {
            return;
        };
        let tiny_sum = (40.0 * tiny) as f32;
        assert_eq!(data[1..], [tiny_sum, tiny_sum, 40.0, 80.0, tiny_sum]);
    }
}

#[test]
fn atomic_sums_flush_only_singles_in_global_memory() {
    let before = "__device__ __noinline__ void add(float *to, float x) { atomicAdd(to, x); }";
    let body = "
        __shared__ float sums[2];
        if (i < 2) sums[i] = 0;
        __syncthreads();
        float *singles = (float *)data, tiny = __int_as_float(1);
        atomicAdd(singles, tiny); add(singles + 1, tiny);
        atomicAdd(sums, tiny); add(sums + 1, tiny);
        atomicAdd(singles + 4, 0.5f);
        atomicAdd((double *)data + 3, __longlong_as_double(1));
        __syncthreads();
        if (i < 2) singles[2 + i] = sums[i];";
    let Some(data) = nvrtc::run(before, "uint", body, [1, 40], vec![0; 8]) else { return };
    assert_eq!(data, [0, 0, 40, 40, 20f32.to_bits(), 0, 40, 0]);
}

/// An instruction, its exact value, and the PTX manual's bound on its error for that value.
type Approximation = (&'static str, fn(f64) -> f64, fn(f64) -> f64);

fn ulp(value: f64) -> f64 {
    (value.abs().log2().floor() - 23.0).exp2()
}

#[test]
fn approximations_use_their_bounds_in_both_directions() {
    let approximations: &[Approximation] = &[
        ("rcp.approx.f32 %0, %1", f64::recip, ulp),
        ("sqrt.approx.ftz.f32 %0, %1", f64::sqrt, |y| y * 2f64.powi(-23)),
        ("rsqrt.approx.f32 %0, %1", |x| x.sqrt().recip(), |y| y * (-22.9f64).exp2()),
        ("div.approx.f32 %0, 3.0, %1", |x| 3.0 / x, |y| 2.0 * ulp(y)),
        ("div.full.ftz.f32 %0, %1, 3.0", |x| x / 3.0, |y| 2.0 * ulp(y)),
        ("ex2.approx.f32 %0, %1", f64::exp2, |y| 2.5 * ulp(y)),
        ("lg2.approx.f32 %0, %1", f64::log2, |y| y.abs().max(1.0) * 2f64.powi(-22)),
        ("tanh.approx.f32 %0, %1", f64::tanh, |y| y * 2f64.powi(-11)),
        ("sin.approx.f32 %0, %1", f64::sin, |_| (-20.5f64).exp2()),
        ("cos.approx.ftz.f32 %0, %1", f64::cos, |_| (-20.5f64).exp2()),
    ];
    let inputs: Vec<f32> = (1..=512).map(|i| i as f32 * 0.0121).collect();
    let mut body = "float x = data[i];".to_owned();
    for (index, (text, ..)) in approximations.iter().enumerate() {
        body += &format!(r#"asm("{text};" : "=f"(data[{index} * 512 + i]) : "f"(x));"#);
    }
    let data = inputs.repeat(approximations.len());
    let Some(data) = nvrtc::run("", "float", &body, [1, 512], data) else { return };
    for ((text, exact, bound), results) in approximations.iter().zip(data.chunks(512)) {
        let errors = inputs.iter().zip(results).map(|(&x, &result)| {
            let exact = exact(x.into());
            (f64::from(result) - exact) / bound(exact)
        });
        let least = errors.clone().fold(0.0, f64::min);
        let greatest = errors.fold(0.0, f64::max);
        for extreme in [-least, greatest] {
            assert!((0.7..=1.0).contains(&extreme), "{text}: from {least} to {greatest}");
        }
    }
}

#[test]
fn approximations_keep_special_values() {
    for (instruction, operand, expected) in [
        ("ex2.approx.f32", -0.0, 1.0),
        ("ex2.approx.f32", -140.0, f32::from_bits(512)),
        ("ex2.approx.ftz.f32", -140.0, 0.0),
        ("lg2.approx.f32", 0.0, f32::NEG_INFINITY),
        ("cos.approx.f32", 0.0, 1.0),
        ("tanh.approx.f32", f32::NEG_INFINITY, -1.0),
        ("tanh.approx.f32", 1e-39, 1e-39),
        ("rsqrt.approx.ftz.f32", -1e-39, f32::NEG_INFINITY),
        ("sqrt.approx.f32", -0.0, -0.0),
    ] {
        let body = format!(
            "{instruction} %f0, 0f{:08x}; st.global.f32 [%rd0], %f0;",
            f32::to_bits(operand)
        );
        assert_eq!(run_for(HOPPER, 1, &body), Ok([f32::to_bits(expected)]), "{body}");
    }
    let body = "rcp.approx.ftz.f64 %rd1, 0d40000000ffffffff; st.global.f64 [%rd0], %rd1;";
    assert_eq!(run_for(HOPPER, 1, body), Ok([0, 0x3fe0_0000]));
}
