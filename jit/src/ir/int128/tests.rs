//! Compares the operations, folded on constants, with Rust's own.

use super::*;

/// Returns numbers of every length. Their 32-bit digits are mostly extreme, since those reach the
/// rare corrections of division and the ties of rounding.
fn samples(count: usize) -> impl Iterator<Item = u128> {
    let mut state = 1u64;
    let mut random = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 32) as u32
    };
    (0..count).map(move |_| {
        let mut digit = || [0, 1, 1 << 31, !0, !1, !0 >> 1, random()][random() as usize % 7];
        let bits = (0..4).fold(0, |bits, _| bits << 32 | u128::from(digit()));
        let bits = if random() % 2 == 0 { bits } else { bits >> (random() % 128) };
        if random() % 4 == 0 { bits.wrapping_neg() } else { bits }
    })
}

fn fold(write: impl FnOnce(&mut Builder) -> Int128) -> u128 {
    let builder = &mut Builder::new("", &[], &[]);
    let result = write(builder);
    as_constant(builder, result).expect("constants give a constant")
}

fn fold_binary(op: Binary, x: u128, y: u128) -> u128 {
    fold(|builder| {
        let [a, b] = [x, y].map(|bits| constant(builder, bits));
        binary(builder, op, a, b)
    })
}

#[test]
fn division_agrees_with_rust() {
    let all = Vec::from_iter(samples(40_000));
    for &[x, y] in all.as_chunks().0.iter().filter(|&&[_, y]| y != 0) {
        let [a, b] = [x, y].map(u128::cast_signed);
        let expected = [x / y, x % y, a.wrapping_div(b) as u128, a.wrapping_rem(b) as u128];
        let ops = [Binary::UDiv, Binary::URem, Binary::SDiv, Binary::SRem];
        assert_eq!(ops.map(|op| fold_binary(op, x, y)), expected, "{x:#x} and {y:#x}");
    }
    assert_eq!(fold_binary(Binary::SDiv, i64::MIN as u128, u128::MAX), 1 << 63);
}

#[test]
fn products_and_shifts_agree_with_rust() {
    let all = Vec::from_iter(samples(8_000));
    for &[x, y] in all.as_chunks().0 {
        let count = y as u32;
        let expected = [
            x.wrapping_mul(y),
            x.carrying_mul(y, 0).1,
            x.wrapping_shl(count),
            x.wrapping_shr(count),
            x.cast_signed().wrapping_shr(count) as u128,
        ];
        let ops = [Binary::Mul, Binary::UMulHigh, Binary::Shl, Binary::UShr, Binary::SShr];
        assert_eq!(ops.map(|op| fold_binary(op, x, y)), expected, "{x:#x} and {y:#x}");
        let product = fold(|builder| {
            let [a, b] = [x, y].map(|bits| constant(builder, bits));
            signed_product(builder, a, b)
        });
        assert_eq!(product, expected[0], "{x:#x} and {y:#x}");
    }
}

#[test]
fn conversions_to_floats_round_once() {
    let near_ties = (1..100).flat_map(|shift| [0, 1].map(|more| (0x100_0001 << shift) + more));
    for x in samples(4_000).chain(near_ties).chain([u128::MAX, 1 << 127]) {
        let builder = &mut Builder::new("", &[], &[]);
        let a = constant(builder, x);
        let found = [false, true].map(|is_signed| {
            [Type::F32, Type::F64].map(|ty| {
                let float = to_float(builder, a, is_signed, ty);
                builder.function.as_constant(float).unwrap()
            })
        });
        let expected = [(x as f32, x as f64), (x as i128 as f32, x as i128 as f64)]
            .map(|(single, double)| [single.to_bits().into(), double.to_bits()]);
        assert_eq!(found, expected, "{x:#x}");
    }
}

#[test]
fn conversions_from_floats_saturate() {
    let powers = (-3..132).flat_map(|power| [1.0, 1.75].map(|scale| scale * 2f64.powi(power)));
    let special = [0.0, 1e-310, f64::NAN, f64::INFINITY, f64::MAX];
    let magnitudes = samples(1_000).map(|x| x as f64 / 3.0).chain(powers).chain(special);
    for x in magnitudes.flat_map(|x| [x, -x]) {
        for (ty, x) in [(Type::F64, x), (Type::F32, (x as f32).into())] {
            let found = [false, true].map(|is_signed| {
                fold(|builder| {
                    let float = builder.float(ty, x);
                    from_float(builder, float, is_signed)
                })
            });
            assert_eq!(found, [x as u128, x as i128 as u128], "{x:e} as {ty}");
        }
    }
}
