//! The integer functions and operators, against arithmetic on 128 bits.

use crate::support::*;

/// From the operands and the number of bits. `None` where there is no defined result.
type Reference = fn([i128; 3], u32) -> Option<i128>;

fn low(value: i128, bits: u32) -> u128 {
    value as u128 & ((1 << bits) - 1)
}

/// The product of two `ulong`s needs all 128 bits.
fn high_product(a: i128, b: i128, bits: u32) -> i128 {
    a.wrapping_mul(b) >> bits
}

const WRAPPING: &[(&str, Reference)] = &[
    ("abs(a)", |[a, ..], _| Some(a.abs())),
    ("abs_diff(a, b)", |[a, b, _], _| Some((a - b).abs())),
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
    ("select(a, b, c)", |[a, b, c], _| Some(if c != 0 { b } else { a })),
    ("upsample((int)a, (uint)b) >> 16", |[a, b, _], _| Some((wrap("int", a) << 32 | wrap("uint", b)) >> 16)),
    ("a / b", |[a, b, _], _| a.checked_div(b)),
    ("a % b", |[a, b, _], _| a.checked_rem(b)),
    ("a >> b", |[a, b, _], bits| Some(a >> b.rem_euclid(bits.max(32).into()))),
    ("a << b", |[a, b, _], bits| Some(a << b.rem_euclid(bits.max(32).into()))),
    ("(a < b) + 2 * (a >= c)", |[a, b, c], _| Some(i128::from(a < b) + 2 * i128::from(a >= c))),
];

const SATURATING: &[(&str, Reference)] = &[
    ("add_sat(a, b)", |[a, b, _], _| Some(a + b)),
    ("sub_sat(a, b)", |[a, b, _], _| Some(a - b)),
    ("mad_sat(a, b, c)", |[a, b, c], _| Some(a.saturating_mul(b).saturating_add(c))),
];

#[test]
fn every_type_gets_the_exact_result() {
    for ty in INTEGERS {
        let (mut random, (least, greatest)) = (Random(1), range_of(ty));
        let inputs: Vec<[i128; 3]> = (0..400).map(|_| [(); 3].map(|()| random.integer(ty))).collect();
        let bits: Vec<_> = inputs.iter().map(|input| input.map(|value| value as u64)).collect();
        for (index, (formula, reference)) in WRAPPING.iter().chain(SATURATING).enumerate() {
            let results = Formula::new(ty, ty, &format!("r = {formula}")).apply(&bits);
            for (&input, result) in inputs.iter().zip(results) {
                let Some(exact) = reference(input, 8 * size_of_type(ty) as u32) else { continue };
                let expected = if index < WRAPPING.len() { wrap(ty, exact) } else { exact.clamp(least, greatest) };
                assert_eq!(wrap(ty, result.into()), expected, "{formula} on {ty} {input:?}");
            }
        }
    }
}
