//! Arithmetic in a named rounding mode, against exact integer arithmetic.

use std::cmp::Ordering;

use petrary::Source;
use test_support::{Executor, device_test, skip_optional};

use super::Real;
use crate::support::sample_count;

/// An operation of up to three operands.
struct Operation {
    /// The call in `float` and in `double`, with `#` for the mode.
    calls: [&'static str; 2],
    nearest: fn([f64; 3]) -> f64,
    /// Returns products whose sum has the sign of the exact result minus `r`.
    excess: fn([f64; 3], r: f64) -> [[f64; 2]; 3],
}

const NOTHING: [f64; 2] = [0.0; 2];

const OPERATIONS: [Operation; 7] = [
    Operation {
        calls: ["__fadd_#(a, b)", "__dadd_#(a, b)"],
        nearest: |[a, b, _]| a + b,
        excess: |[a, b, _], r| [[a, 1.0], [b, 1.0], [r, -1.0]],
    },
    Operation {
        calls: ["__fsub_#(a, b)", "__dsub_#(a, b)"],
        nearest: |[a, b, _]| a - b,
        excess: |[a, b, _], r| [[a, 1.0], [b, -1.0], [r, -1.0]],
    },
    Operation {
        calls: ["__fmul_#(a, b)", "__dmul_#(a, b)"],
        nearest: |[a, b, _]| a * b,
        excess: |[a, b, _], r| [[a, b], NOTHING, [r, -1.0]],
    },
    Operation {
        calls: ["__fmaf_#(a, b, c)", "__fma_#(a, b, c)"],
        nearest: |[a, b, c]| a.mul_add(b, c),
        excess: |[a, b, c], r| [[a, b], [c, 1.0], [r, -1.0]],
    },
    Operation {
        calls: ["__fdiv_#(a, b)", "__ddiv_#(a, b)"],
        nearest: |[a, b, _]| a / b,
        excess: |[a, b, _], r| [[a, b.signum()], NOTHING, [-r, b.abs()]],
    },
    Operation {
        calls: ["__frcp_#(b)", "__drcp_#(b)"],
        nearest: |[_, b, _]| 1.0 / b,
        excess: |[_, b, _], r| [[1.0, b.signum()], NOTHING, [-r, b.abs()]],
    },
    Operation {
        calls: ["__fsqrt_#(a)", "__dsqrt_#(a)"],
        nearest: |[a, _, _]| a.sqrt(),
        excess: |[a, _, _], r| [[a, 1.0], NOTHING, [-r, r.abs()]],
    },
];

/// Compares the exact sum of products of finite numbers with zero.
fn sign_of_sum(products: [[f64; 2]; 3]) -> Ordering {
    let mut terms = products.map(|factors| {
        let [(a, a_exponent), (b, b_exponent)] = factors.map(libm::frexp);
        (a_exponent + b_exponent, libm::ldexp(a, 53) as i128 * libm::ldexp(b, 53) as i128)
    });
    terms.sort();
    let mut sum = 0i128;
    let mut has_rest = false;
    let mut place = terms[0].0;
    for (exponent, term) in terms {
        let shift = (exponent - place).min(120);
        has_rest |= sum & ((1 << shift) - 1) != 0;
        sum = (sum >> shift) + term;
        place = exponent;
    }
    sum.cmp(&0).then(has_rest.cmp(&false))
}

impl Operation {
    /// Returns the result in a directed mode, by searching around the nearest one.
    fn expected(&self, real: Real, mode: &str, input: [f64; 3]) -> f64 {
        let nearest = real.round((self.nearest)(input));
        let used = (self.excess)(input, 1.0);
        let divides_by_zero = self.calls[0].contains("(b)") || self.calls[0].contains("div");
        if nearest.is_nan()
            || used.as_flattened().iter().any(|x| !x.is_finite())
            || divides_by_zero && input[1] == 0.0
        {
            return nearest;
        }
        let compare = |r: f64| match r {
            f64::INFINITY => Ordering::Less,
            f64::NEG_INFINITY => Ordering::Greater,
            _ => sign_of_sum((self.excess)(input, r)),
        };
        let is_up = mode == "ru" || mode == "rz" && nearest.is_sign_negative();
        match compare(nearest) {
            Ordering::Greater if is_up => real.next_up(nearest),
            Ordering::Less if !is_up => -real.next_up(-nearest),
            // A sum that cancels is a negative zero when rounding down, unless both parts are +0.
            Ordering::Equal if nearest == 0.0 && mode == "rd" && used[1] != NOTHING => {
                let is_negative = |[a, b]: [f64; 2]| (a * b).is_sign_negative();
                if is_negative(used[0]) || is_negative(used[1]) { -0.0 } else { 0.0 }
            }
            _ => nearest,
        }
    }
}

fn inputs(real: Real) -> Vec<[f64; 3]> {
    let largest = real.choose(f32::MAX.into(), f64::MAX);
    let sizes = [0.0, 1.0, 3.0, real.decode(1), real.least_normal(), largest, f64::INFINITY];
    let edges: Vec<_> = sizes.into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]).collect();
    let mut random = fastrand::Rng::with_seed(19);
    let mut inputs = Vec::new();
    for &a in &edges {
        inputs.extend(edges.iter().map(|&b| [a, b, edges[random.usize(..edges.len())]]));
    }
    for _ in 0..sample_count() {
        let range = [4, 40, real.choose(150, 1075)][random.usize(..3)];
        let mut number =
            || real.round(libm::ldexp(random.f64() * 4.0 - 2.0, random.i32(-range..range)));
        let [a, b, c] = [number(), number(), number()];
        // In every fourth input, the addend cancels most of the product.
        inputs.push([a, b, if random.u8(..4) == 0 { real.round(-a * b) } else { c }]);
    }
    inputs
}

#[device_test]
fn directed_arithmetic_is_exact(executor: Executor) {
    for &real in Real::all_of(executor) {
        let rows: Vec<_> =
            OPERATIONS.iter().flat_map(|op| ["rz", "ru", "rd"].map(|mode| (op, mode))).collect();
        let spell = |&(op, mode): &(&Operation, &str)| op.calls[real as usize].replace('#', mode);
        let mut calls: Vec<_> = rows.iter().map(spell).collect();
        // NVIDIA's Vulkan keeps a subnormal product, but compares it as zero.
        calls.push("a * b > c ? b : c".into());
        let mut inputs = inputs(real);
        inputs.push([real.least_normal(), 0.5, 0.0]);
        let results = real.evaluate(executor, &calls, &inputs);
        let flushes = results[rows.len()].last() == Some(&0.0);
        // The errors of numbers this small are subnormal.
        let is_tiny = |x: &f64| *x != 0.0 && x.abs() < real.least_normal() * 2f64.powi(54);
        for ((&(op, mode), call), results) in rows.iter().zip(&calls).zip(&results) {
            for (&input, result) in inputs.iter().zip(results) {
                let expected = op.expected(real, mode, input);
                if !(flushes && input.iter().chain([&expected, &(op.nearest)(input)]).any(is_tiny))
                {
                    assert_eq!(format!("{result:e}"), format!("{expected:e}"), "{call} {input:?}");
                }
            }
        }
    }
}

#[device_test]
fn the_inverse_root_is_the_nearest(executor: Executor) {
    if !executor.has_f64() {
        return skip_optional("`double`, on devices without it");
    }
    let inputs: Vec<_> = (1..200).map(|n| [(n * n * n) as f32 as f64 / 512.0; 3]).collect();
    let results = Real::Float.evaluate(executor, &["__frsqrt_rn(a)".into()], &inputs);
    for ([a, ..], &result) in inputs.into_iter().zip(&results[0]) {
        assert_eq!(result, Real::Float.round(a.powf(-0.5)), "{a}");
    }
}

#[test]
fn named_roundings_stay_exact_under_fast_maths() {
    let code = |call: &str| {
        let text = format!("__global__ void k(float *x) {{ x[0] = {call}; }}");
        let source = Source::new("fast.cu", text).options("--use_fast_math");
        let code = source.compile(&"ir".parse().unwrap(), None).unwrap().code;
        String::from_utf8(code).unwrap()
    };
    // The exact quotient and root are put together from integers.
    for (quick, exact) in
        [("x[1] / x[2]", "__fdiv_rn(x[1], x[2])"), ("sqrtf(x[1])", "__fsqrt_rn(x[1])")]
    {
        assert!(!code(quick).contains("shl") && code(exact).contains("shl"), "{exact}");
    }
    assert!(!code("__fmaf_rn(x[1], x[2], x[3])").contains("mul_add"));
}

#[device_test]
fn named_roundings_are_never_fused(executor: Executor) {
    let calls = ["__fmul_rn(a, b) + c", "__fadd_rn(a * b, c)", "__fmaf_rn(a, b, c)"];
    let input = [4097.0, 4097.0, -16_785_408.0];
    let results = Real::Float.evaluate(executor, &calls.map(String::from), &[input]);
    assert_eq!(results, [[0.0], [0.0], [1.0]]);
}
