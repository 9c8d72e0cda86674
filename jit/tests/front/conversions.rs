//! `convert_*`, in every mode and between all types.

use std::cmp::Ordering;

use crate::support::*;

const MODES: [&str; 5] = ["", "_rte", "_rtz", "_rtp", "_rtn"];
const FLOATS: [&str; 3] = ["half", "float", "double"];

fn decode(ty: &str, bits: u64) -> f64 {
    let (fraction, sign) = ((bits & 1023) as f64, if bits >> 15 == 0 { 1.0 } else { -1.0 });
    match (ty, bits as i32 >> 10 & 31) {
        ("double", _) => f64::from_bits(bits),
        ("float", _) => f32::from_bits(bits as u32).into(),
        (_, 31) => sign * if fraction == 0.0 { f64::INFINITY } else { f64::NAN },
        (_, 0) => sign * fraction * 2f64.powi(-24),
        (_, exponent) => sign * (1024.0 + fraction) * 2f64.powi(exponent - 25),
    }
}

/// Rounds by searching the numbers of a type. `compare` tells how one lies to the exact value's size, and
/// `compare_middle` the same for the middle of two.
fn round(
    ty: &str,
    mode: &str,
    is_negative: bool,
    compare: impl Fn(f64) -> Ordering,
    middle: impl Fn(f64, f64) -> Ordering,
) -> f64 {
    let infinity: u64 = [0x7c00, 0x7f80_0000, 0x7ff << 52][size_of_type(ty) / 4];
    let below = (0..63).rev().fold(0, |bits: u64, bit| {
        let larger = bits | 1 << bit;
        if larger <= infinity && compare(decode(ty, larger)).is_le() { larger } else { bits }
    });
    let low = decode(ty, below);
    let grows = compare(low).is_ne()
        && match mode {
            "_rtz" => false,
            "_rtp" | "_rtn" => is_negative == (mode == "_rtn"),
            _ => {
                let high =
                    if below + 1 == infinity { 2.0 * low - decode(ty, below - 1) } else { decode(ty, below + 1) };
                middle(low, high).then(if below & 1 == 1 { Ordering::Less } else { Ordering::Greater }).is_lt()
            }
        };
    decode(ty, below + u64::from(grows)) * if is_negative { -1.0 } else { 1.0 }
}

fn floats(ty: &str) -> Vec<[u64; 3]> {
    let mut random = Random(2);
    let mut values = vec![
        0.0,
        -0.0,
        0.5,
        -0.5,
        1.5,
        2.5,
        65504.0,
        65519.9,
        65520.0,
        2f64.powi(-25),
        f64::INFINITY,
        -f64::INFINITY,
        f64::NAN,
    ];
    values.extend((0..300).map(|_| random.integer("long") as f64 * 2f64.powi(-(random.below(70) as i32))));
    let encode = |value: f64| if ty == "float" { (value as f32).to_bits().into() } else { value.to_bits() };
    let chosen = values.into_iter().map(encode).filter(|_| ty != "half");
    chosen.chain((0..300).map(|_| random.bits() >> (64 - 8 * size_of_type(ty)))).map(|bits| [bits; 3]).collect()
}

fn convert(from: &str, to: &str, suffix: &str, inputs: &[[u64; 3]]) -> Vec<u64> {
    Formula::new(from, to, &format!("r = convert_{to}{suffix}(a)")).apply(inputs)
}

#[test]
fn integers_wrap_saturate_and_round() {
    for from in INTEGERS {
        let mut random = Random(3);
        let values: Vec<i128> = (0..200).map(|_| random.integer(from)).collect();
        let inputs: Vec<_> = values.iter().map(|&value| [value as u64; 3]).collect();
        for to in INTEGERS {
            let results = |suffix| convert(from, to, suffix, &inputs).into_iter().map(|bits| wrap(to, bits.into()));
            let (least, greatest) = range_of(to);
            assert!(results("").eq(values.iter().map(|&value| wrap(to, value))), "{from} to {to}");
            assert!(results("_sat").eq(values.iter().map(|&value| value.clamp(least, greatest))), "{from} to {to}");
        }
        for (to, mode) in FLOATS.into_iter().flat_map(|to| MODES.map(|mode| (to, mode))) {
            for (&value, bits) in values.iter().zip(convert(from, to, mode, &inputs)) {
                let compare = |x: f64| {
                    (x as i128).cmp(&value.abs()).then(if x.fract() > 0.0 {
                        Ordering::Greater
                    } else {
                        Ordering::Equal
                    })
                };
                let expected = round(to, mode, value < 0, compare, |low, high| {
                    (low as i128 + high as i128).cmp(&(2 * value.abs()))
                });
                assert_eq!(decode(to, bits), expected, "convert_{to}{mode}(({from}){value})");
            }
        }
    }
}

#[test]
fn floats_round_and_saturate() {
    for (from, mode) in FLOATS.into_iter().flat_map(|from| MODES.map(|mode| (from, mode))) {
        let inputs = floats(from);
        let values = || inputs.iter().map(|input| decode(from, input[0]));
        for to in INTEGERS {
            for (value, bits) in values().zip(convert(from, to, &format!("_sat{mode}"), &inputs)) {
                let whole = match mode {
                    "_rte" => value.round_ties_even(),
                    "_rtp" => value.ceil(),
                    "_rtn" => value.floor(),
                    _ => value,
                };
                let (least, greatest) = range_of(to);
                assert_eq!(
                    wrap(to, bits.into()),
                    (whole as i128).clamp(least, greatest),
                    "convert_{to}_sat{mode}({value:e})"
                );
            }
        }
        for to in FLOATS {
            for (value, bits) in values().zip(convert(from, to, mode, &inputs)) {
                let (compare, result) = (|x: f64| x.total_cmp(&value.abs()), decode(to, bits));
                let expected =
                    round(to, mode, value.is_sign_negative(), compare, |low, high| compare((low + high) / 2.0));
                let is_right = if value.is_nan() { result.is_nan() } else { result.to_bits() == expected.to_bits() };
                assert!(is_right, "convert_{to}{mode}(({from}){value:e}) gives {result:e}, not {expected:e}");
            }
        }
    }
}
