//! `u128` and `i128`, against the host.

use petrary::{Constant, Device, Plain, Queue, Result, Source, block, device, enqueue, group};
use test_support::{assert_mentions, device_test, error_message};

use crate::support::assert_agree;

/// Numbers around each word's limits, and random ones of several lengths.
fn samples() -> Vec<u128> {
    let limits = [0, 1, 3, 10, 64, 1 << 63, u64::MAX.into(), 1 << 64, (1 << 96) - 1, 1 << 127];
    let mut random = fastrand::Rng::with_seed(8);
    let lengths = [20, 50, 64, 70, 100, 128].map(|bits| random.u128(..) >> (128 - bits));
    limits.into_iter().chain(lengths).flat_map(|x: u128| [x, !x]).collect()
}

macro_rules! tests {
    ($($name:ident: $ty:ident),*) => {$(mod $name {
        use super::*;

        fn values() -> Vec<$ty> {
            samples().into_iter().map(|x| x as $ty).collect()
        }

        #[device_test]
        fn operators(device: &Device, queue: &Queue) -> Result<()> {
            assert_agree!(device, queue, values(), |x: $ty, y| -> [$ty; 10] {
                let divisor = if y == 0 || y == !0 { 7 } else { y };
                let count = y & 127;
                let mut updated = x & y;
                updated ^= !x | y >> 3;
                updated <<= count as u8;
                let order = [x < y, x <= y, x == y, (0..=x).contains(&y), matches!(x, 3..=10 | 0)];
                let mut flags = $ty::from(x > y);
                for holds in order {
                    flags = flags * 2 + holds as $ty;
                }
                let sum = x.wrapping_add(y);
                let product = x.wrapping_mul(y);
                let shifted = x >> count;
                let reduced = x % 0xffff_ffff_0000_0001;
                let quotient = x / divisor;
                let rest = x % divisor;
                let difference = x.wrapping_sub(y);
                let narrow = (5u64 << (y & 63)).into();
                [sum, difference, product, quotient, rest, reduced, shifted, updated, flags, narrow]
            });
            Ok(())
        }

        #[device_test]
        fn methods(device: &Device, queue: &Queue) -> Result<()> {
            assert_agree!(device, queue, values(), |x: $ty, y| -> [$ty; 14] {
                let count = y as u32 % 140;
                let positive = x.max(1);
                let (product, has_wrapped) = x.overflowing_mul(y);
                let counts = x.leading_zeros() << 16 | x.trailing_zeros() << 8 | x.count_ones();
                [
                    x.checked_add(y).or(x.checked_neg()).unwrap_or(5),
                    x.checked_rem(y).unwrap_or(5),
                    x.checked_pow(count % 5).unwrap_or(5),
                    x.checked_shl(count).unwrap_or(5),
                    product ^ has_wrapped as $ty,
                    x.saturating_sub(y),
                    x.saturating_mul(y),
                    x.midpoint(y),
                    x.abs_diff(y) as $ty,
                    x.rotate_left(count),
                    x.reverse_bits() ^ $ty::from_be_bytes(y.to_le_bytes()),
                    positive.isqrt(),
                    (positive.ilog2() << 8 | positive.ilog10()).into(),
                    x.min(y) ^ $ty::from(counts),
                ]
            });
            Ok(())
        }

        #[device_test]
        fn casts(device: &Device, queue: &Queue) -> Result<()> {
            assert_agree!(device, queue, values(), |x: $ty, y| -> [$ty; 4] {
                let float = (x ^ y >> 40) as f32;
                let from_narrower = (x as i8 as $ty) ^ (y as u32 as $ty) << 9 ^ x as i64 as $ty;
                let any_float = f32::from_bits(x as u32 ^ (y >> 96) as u32);
                [float.to_bits().into(), (float * -0.75) as $ty, any_float as $ty, from_narrower]
            });
            if device.limits().f64 {
                assert_agree!(device, queue, values(), |x: $ty, y| -> [$ty; 3] {
                    let float = (x ^ y >> 70) as f64;
                    [float.to_bits().into(), (float * 1.5) as $ty, f64::from_bits(x as u64) as $ty]
                });
            }
            Ok(())
        }
    })*};
}
tests!(unsigned: u128, signed: i128);

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(C)]
struct Account {
    number: [u64; 2],
    balance: i128,
}

#[device]
#[derive(Clone, Copy)]
#[repr(u64)]
enum Marker {
    Highest = u64::MAX,
}

#[device]
fn loop_sums(start: u128) -> [u128; 3] {
    let mut backwards = 0u128;
    for (index, k) in (start..=u128::MAX).rev().step_by(3).skip(1).take(4).enumerate() {
        backwards ^= k >> index;
    }
    let largest = match start {
        0x1_0000_0000_0000_0000..=0xffff_ffff_ffff_ffff_ffff_ffff_ffff_ffff => 1,
        _ => Marker::Highest as u128,
    };
    [(start..start + 5).sum(), backwards, largest]
}

#[device_test]
fn go_wherever_other_numbers_do(device: &Device, queue: &Queue) -> Result<()> {
    let account = Account { number: [1, 2], balance: -1 << 100 };
    let start = u128::from(u64::MAX) - 1;
    let fee = Constant::new(1i128 << 70);
    let mut accounts = device.zeros::<Account>(3)?;
    let mut sums = device.zeros::<[u128; 3]>(3)?;
    let block = block!(|i| {
        let mut shared = group::shared::<[i128; 3]>();
        shared[i] = account.balance * i as i128;
        group::barrier();
        accounts[i] = Account { balance: shared[2 - i] - group::broadcast(fee, 1), ..account };
        let own = start + i as u128;
        enqueue(1, |_| sums[i] = loop_sums(own));
    });
    queue.enqueue(petrary::Range::from(3).in_groups_of(3), block)?;
    let expected =
        [2, 1, 0].map(|k| Account { balance: account.balance * k - fee.get(), ..account });
    assert_eq!(queue.read(&accounts)?, expected);
    assert_eq!(queue.read(&sums)?, [0, 1, 2].map(|i| loop_sums(start + i)));
    Ok(())
}

#[device_test]
fn division_faults_where_rust_panics(device: &Device, queue: &Queue) -> Result<()> {
    for (divisor, words) in [(0, "zero"), (-1, "overflow")] {
        let mut x = device.buffer(&[i128::MIN])?;
        queue.enqueue(1, block!(|i| x[i] /= divisor))?;
        assert_mentions(&error_message(queue.read(&x)), &[words]);
    }
    Ok(())
}

#[device_test]
fn are_the_long_long_of_opencl_c(device: &Device, queue: &Queue) -> Result<()> {
    let text =
        "kernel void k(char c, long long a, global unsigned long long *x) { x[1] = x[0] * a + c; }";
    let kernel = device.build(&Source::new("k.cl", text))?.kernel("k")?;
    let x = device.buffer(&[3u128, 0])?;
    // SAFETY: the kernel accesses two elements.
    unsafe { queue.launch(1, &kernel, &[&1i8, &(1i128 << 90), &x]) }?;
    assert_eq!(queue.read(&x)?, [3, (3 << 90) + 1]);
    Ok(())
}

#[test]
fn words_that_are_extended_stay_cheap() -> Result<()> {
    #[device]
    fn high_words(i: usize, x: &mut [[u64; 2]], y: &mut [[i64; 2]]) {
        let [a, b] = x[i];
        x[i] = [((a as u128 * b as u128) >> 64) as u64, (a as u128 % b as u128) as u64];
        let [a, b] = y[i];
        y[i] = [((a as i128 * b as i128) >> 64) as i64, (a as i128 % b as i128) as i64];
    }
    let code = petrary::kernel!(high_words)?.compile(&"ir".parse()?, None)?.code;
    let text = String::from_utf8(code).unwrap();
    let counts = ["umul_high", "smul_high", "urem", "srem", "mul", "udiv"]
        .map(|op| text.matches(&format!(" {op}(")).count());
    assert_eq!(counts, [1, 1, 1, 1, 0, 0], "{text}");
    Ok(())
}
