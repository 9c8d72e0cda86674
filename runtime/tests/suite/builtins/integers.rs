//! The integer functions and operators, against arithmetic on 128 bits.

use test_support::{Executor, device_test};

use super::numbers::{Number, Ty};
use super::{Check, Expected, check_all};

/// Computes a result from the operands and their bit width, or `None` where it is undefined.
type Reference = fn([i128; 3], u32) -> Option<i128>;

fn low(value: i128, bits: u32) -> u128 {
    value as u128 & ((1 << bits) - 1)
}

/// The product of two `ulong`s needs all 128 bits.
fn high_product(a: i128, b: i128, bits: u32) -> i128 {
    a.wrapping_mul(b) >> bits
}

const WRAPPING: &[(&str, Reference)] = &[
    ("AS(abs(a))", |[a, ..], _| Some(a.abs())),
    ("AS(abs_diff(a, b))", |[a, b, _], _| Some((a - b).abs())),
    ("hadd(a, b)", |[a, b, _], _| Some((a + b) >> 1)),
    ("rhadd(a, b)", |[a, b, _], _| Some((a + b + 1) >> 1)),
    ("min(a, b)", |[a, b, _], _| Some(a.min(b))),
    ("max(a, b)", |[a, b, _], _| Some(a.max(b))),
    ("clamp(a, b, c)", |[a, b, c], _| (b <= c).then(|| a.clamp(b, c))),
    ("clz(a)", |[a, ..], bits| Some((low(a, bits).leading_zeros() - (128 - bits)).into())),
    ("ctz(a)", |[a, ..], bits| Some(a.trailing_zeros().min(bits).into())),
    ("popcount(a)", |[a, ..], bits| Some(low(a, bits).count_ones().into())),
    ("mul_hi(a, b)", |[a, b, _], bits| Some(high_product(a, b, bits))),
    ("mad_hi(a, b, c)", |[a, b, c], bits| Some(high_product(a, b, bits) + c)),
    ("rotate(a, b)", |[a, b, _], bits| {
        let moved = low(a, bits) << b.rem_euclid(bits.into());
        Some((moved | moved >> bits) as i128)
    }),
    ("bitselect(a, b, c)", |[a, b, c], _| Some(a & !c | b & c)),
];

const SATURATING: &[(&str, Reference)] = &[
    ("add_sat(a, b)", |[a, b, _], _| Some(a + b)),
    ("sub_sat(a, b)", |[a, b, _], _| Some(a - b)),
    ("mad_sat(a, b, c)", |[a, b, c], _| Some(a.saturating_mul(b).saturating_add(c))),
];

const OPERATORS: &[(&str, Reference)] = &[
    ("a / b", |[a, b, _], _| a.checked_div(b)),
    ("a % b", |[a, b, _], _| a.checked_rem(b)),
    ("a >> b", |[a, b, _], bits| Some(a >> b.rem_euclid(bits.max(32).into()))),
    ("a << b", |[a, b, _], bits| Some(a << b.rem_euclid(bits.max(32).into()))),
    ("(a < b) + 2 * (a >= c)", |[a, b, c], _| Some(i128::from(a < b) + 2 * i128::from(a >= c))),
];

fn checks(ty: Ty, lanes: usize) -> Vec<Check> {
    let operators = if lanes == 1 { OPERATORS } else { &[] };
    let rows = WRAPPING
        .iter()
        .chain(operators)
        .map(|row| (row, false))
        .chain(SATURATING.iter().map(|row| (row, true)));
    let check = |(&(formula, reference), saturates): (&(&str, Reference), bool)| {
        Check::by_lane(
            formula.replace("AS", &format!("as_{}", ty.vector(lanes))),
            [ty; 2],
            lanes,
            move |operands| {
                let exact = reference(operands.map(Number::int), ty.bits());
                exact.map_or(Expected::Any, |exact| {
                    Expected::Int(if saturates { ty.saturate(exact) } else { exact })
                })
            },
        )
    };
    let mut checks: Vec<_> = rows.map(check).collect();
    if ty.bits() < 64 {
        let call = format!("upsample(a, as_{}(b))", ty.unsigned().vector(lanes));
        let joined =
            move |[a, b, _]: [Number; 3]| Expected::Int(a.int() << ty.bits() | i128::from(b.bits));
        checks.push(Check::by_lane(call, [ty, ty.doubled()], lanes, joined));
    }
    if ty.bits() == 32 {
        let short = |x: Number| x.int() >> 8;
        let mad =
            move |[a, b, c]: [Number; 3]| Expected::Int(short(a) * (short(b) >> 17) + short(c));
        checks.push(Check::by_lane("mad24(a >> 8, b >> 25, c >> 8)", [ty; 2], lanes, mad));
        let mul = move |[a, b, _]: [Number; 3]| Expected::Int(short(a) * short(b));
        checks.push(Check::by_lane("mul24(a >> 8, b >> 8)", [ty; 2], lanes, mul));
    }
    checks
}

#[device_test]
fn scalars_are_exact(executor: Executor) {
    check_all(executor, Ty::INTEGERS.into_iter().flat_map(|ty| checks(ty, 1)));
}

/// Each type tests a quarter of the functions.
#[device_test]
fn vectors_are_exact(executor: Executor) {
    let turns = Ty::INTEGERS.into_iter().zip([3, 16, 8, 2, 3, 4, 2, 3]).enumerate();
    check_all(
        executor,
        turns.flat_map(|(turn, (ty, lanes))| {
            checks(ty, lanes).into_iter().skip(turn % 4).step_by(4)
        }),
    );
}
