//! The methods of integers that give an `Option`, a tuple or an array, for each width.

use petrary::{Device, device};
use test_support::device_test;

use super::{assert_same, mix};

macro_rules! tests {
    ($($name:ident: $ty:ident),*) => {$(
        #[test_support::device_test]
        fn $name(device: &Device) {
            #[device]
            fn optional(hash: &mut u64, value: Option<$ty>) {
                mix(hash, if let Some(value) = value { value as u64 } else { 0x1234_5678_9abc });
            }

            #[device]
            fn all(a: u64, b: u64) -> u64 {
                let (x, y, mut hash) = (a as $ty, b as $ty, 0);
                let (count, positive) = (b as u32 % 70, x.max(1));
                let checked = [
                    x.checked_add(y),
                    x.checked_sub(y),
                    x.checked_mul(y),
                    x.checked_div(y),
                    x.checked_rem(y),
                    x.checked_neg(),
                    x.checked_pow(count),
                    x.checked_shl(count),
                    x.checked_shr(count),
                ];
                for value in checked {
                    optional(&mut hash, value);
                }
                for (value, has_wrapped) in
                    [x.overflowing_add(y), x.overflowing_sub(y), x.overflowing_mul(y)]
                {
                    mix(&mut hash, value as u64 ^ has_wrapped as u64);
                }
                let saturated =
                    x.saturating_add(y) ^ x.saturating_sub(y) ^ x.saturating_mul(y).to_be();
                let divided = x.wrapping_div(y | 1) ^ x.wrapping_rem(y | 1) ^ positive.isqrt();
                let swapped = $ty::from_be_bytes(y.to_le_bytes());
                mix(&mut hash, (saturated ^ divided ^ swapped ^ $ty::default()) as u64);
                let logarithms = positive.ilog2() + 100 * positive.ilog10();
                hash ^ u64::from(logarithms + 10_000 * positive.ilog(y.max(2)))
            }

            assert_same!(device, all);
        }
    )*};
}
tests!(of_i8: i8, of_u16: u16, of_i32: i32, of_u32: u32, of_i64: i64, of_usize: usize);

#[device]
fn rest(a: u64, b: u64) -> u64 {
    let (x, y) = (f32::from_bits(a as u32 | 1 << 29), b as u32 as f32);
    let mut hash = (a as u32).checked_add_signed(b as i32).unwrap_or(5).cast_signed() as u64;
    let middle = if x.is_normal() {
        x.midpoint(y)
    } else {
        f32::from_le_bytes(y.to_be_bytes()).signum().max(0.0)
    };
    mix(&mut hash, middle.to_bits().into());
    let mut best = 0;
    for k in [3, 9, 4] {
        best = best.max(k * (b % 3));
    }
    hash ^ best ^ ((..b).contains(&a) as u64) << 9
}

#[device_test]
fn of_floats_and_of_numbers_whose_type_is_not_yet_known(device: &Device) {
    assert_same!(device, rest);
}
