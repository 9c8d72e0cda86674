//! `__half` and `__nv_bfloat16`, against arithmetic in `f64` that is then rounded once.

use petrary_jit::ir::FloatFormat;
use test_support::{Executor, device_test};

use super::evaluate;

/// Gives the exact result, or one so close that it rounds alike.
type Reference = fn(FloatFormat, [f64; 3]) -> f64;

/// Returns the least number of the format that is at least `x`.
fn round_up(format: FloatFormat, x: f64) -> f64 {
    let bits = format.encode(x);
    match format.decode(bits) {
        nearest if nearest < x => format.decode(if x > 0.0 { bits + 1 } else { bits - 1 }),
        nearest => nearest,
    }
}

fn product(a: f64, b: f64) -> f64 {
    (a as f32 * b as f32).into()
}

/// In the calls, `#` stands for the type's word in the functions' names.
const ROWS: &[(&str, Reference)] = &[
    ("a + b", |_, [a, b, _]| a + b),
    ("a - b", |_, [a, b, _]| a - b),
    ("__hmul(a, b)", |_, [a, b, _]| a * b),
    ("a / b", |_, [a, b, _]| a / b),
    ("__hfma(a, b, c)", |_, [a, b, c]| a.mul_add(b, c)),
    ("hsqrt(a)", |_, [a, _, _]| a.sqrt()),
    ("hrint(a)", |_, [a, _, _]| a.round_ties_even()),
    ("__habs(-a)", |_, [a, _, _]| a.abs()),
    ("__habs(__hadd_sat(a, b))", |_, [a, b, _]| if a + b > 0.0 { (a + b).min(1.0) } else { 0.0 }),
    ("__hmax(a, b)", |_, [a, b, _]| if a == b && a == 0.0 { a + b } else { a.max(b) }),
    (
        "__hne(a, b) ? a : c",
        |_, [a, b, c]| if a.partial_cmp(&b).is_some_and(|it| it.is_ne()) { a } else { c },
    ),
    ("__hltu(a, b) ? a : c", |_, [a, b, c]| if a >= b { c } else { a }),
    ("__float2#_ru(float(a) * float(b))", |format, [a, b, _]| round_up(format, product(a, b))),
    ("__float2#_rd(float(a) * float(b))", |format, [a, b, _]| -round_up(format, -product(a, b))),
    ("__float2#_rz(float(a) * float(b))", |format, [a, b, _]| {
        round_up(format, -product(a, b).abs()).copysign(product(a, b))
    }),
    ("__int2#_rn(__#2int_rd(a) / 3)", |_, [a, _, _]| (a.floor() as i32 / 3).into()),
    ("__int2#_ru(__#2int_rz(a) / 3)", |format, [a, _, _]| round_up(format, (a as i32 / 3).into())),
    ("__hfma2(__halves2#2(c, a), __#2#2(b), make_#2(a, c)).y", |_, [a, b, c]| a.mul_add(b, c)),
    ("__low2#(__lowhigh2highlow(make_#2(a, b) * __floats2#2_rn(1, 3)))", |_, [_, b, _]| b * 3.0),
];

#[device_test]
fn sixteen_bit_floats_round_once(executor: Executor) {
    let types =
        [("half", "half", FloatFormat::F16), ("nv_bfloat16", "bfloat16", FloatFormat::BF16)];
    for (ty, word, format) in types {
        let edges = [0.0, -0.0, 1.0, -2.5, 65504.0, 6e-8, f64::INFINITY, -f64::INFINITY, f64::NAN];
        let mut random = fastrand::Rng::with_seed(19);
        // The range keeps `float` from subnormal numbers, which a device may flush.
        let mut operand = || {
            let number = libm::ldexp(random.f64() - 0.5, random.i32(-16..20));
            format.encode(if random.u8(..4) == 0 {
                edges[random.usize(..edges.len())]
            } else {
                number
            })
        };
        let inputs: Vec<_> = (0..256).map(|_| [operand(), operand(), operand()]).collect();
        let calls: Vec<_> = ROWS.iter().map(|row| row.0.replace('#', word)).collect();
        let results = evaluate(executor, ty, &calls, &inputs);
        for (((_, reference), call), results) in ROWS.iter().zip(&calls).zip(results) {
            for (input, result) in inputs.iter().zip(results) {
                let input = input.map(|bits| format.decode(bits));
                let expected = format.decode(format.encode(reference(format, input)));
                let result = format.decode(result);
                assert_eq!(format!("{result:?}"), format!("{expected:?}"), "{ty} {call} {input:?}");
            }
        }
    }
}
