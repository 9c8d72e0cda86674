//! Rust in a block means what it means on the host.

#![allow(
    clippy::bool_comparison,
    clippy::needless_late_init,
    clippy::unnecessary_cast,
    reason = "they are tested"
)]

use std::ops::Mul;
use std::sync::Arc;

use petrary::{Block, Buffer, Device, Plain, Queue, Result, Scalar, block};
use test_support::{assert_mentions, device_test, error_message};

use crate::support::{assert_agree, both_ways};

const INTS: [i32; 11] = [0, 1, -1, 2, 7, -8, 33, 1000, -123_456, i32::MAX, i32::MIN];
const FLOATS: [f32; 13] = [
    0.0,
    -0.0,
    1.0,
    -1.5,
    0.3,
    2.5,
    -2.5,
    300.7,
    5e9,
    -1e20,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
];

#[device_test(also(cuda_variants))]
fn a_changed_capture_changes_the_result(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.buffer(&[1.0f32, 2.0, 3.0])?;
    let mut y = device.zeros::<f32>(3)?;
    for a in [2.0, 10.0] {
        queue.enqueue(3, block!(|i| y[i] += a * x[i]))?;
    }
    assert_eq!(queue.read(&y)?, [12.0, 24.0, 36.0]);
    Ok(())
}

#[device_test(also(cuda_variants))]
fn captures_look_through_references_and_fields(device: &Device, queue: &Queue) -> Result<()> {
    const SCALE: i64 = 1000;
    struct State {
        step: i8,
        flags: (bool, bool),
        table: Arc<Buffer<u16>>,
        out: Buffer<i64>,
    }
    impl State {
        fn block<'a>(&'a mut self, wide: &u64) -> Block<'a> {
            #[allow(non_snake_case)]
            let LOCAL = 5;
            block!(|i| {
                const OWN: i64 = 7;
                let sign = if self.flags.0 && !self.flags.1 { -1 } else { 1 };
                self.out[i] = sign
                    * (self.step as i64 * SCALE
                        + i64::from(self.table[i])
                        + *wide as i64
                        + LOCAL * OWN);
            })
        }
    }
    let table = Arc::new(device.buffer(&[1, 65_535])?);
    let mut state = State { step: -3, flags: (true, false), table, out: device.zeros(2)? };
    queue.enqueue(2, state.block(&(1 << 40)))?;
    assert_eq!(queue.read(&state.out)?, [1, 65_535].map(|entry| -(-3000 + entry + (1 << 40) + 35)));
    Ok(())
}

#[device_test(also(cuda_variants))]
fn each_instance_of_a_generic_function_has_its_own_kernel(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    fn scale<T: Scalar + Plain + Mul<Output = T>>(
        queue: &Queue,
        values: &mut Buffer<T>,
        by: T,
    ) -> Result<Vec<T>> {
        queue.enqueue(values.len(), block!(|i| values[i] = values[i] * by))?;
        queue.read(values)
    }
    fn fill<const N: u32>(queue: &Queue, values: &mut Buffer<u32>) -> Result<Vec<u32>> {
        queue.enqueue(values.len(), block!(|i| values[i] = const { N * 2 } + N))?;
        queue.read(values)
    }
    assert_eq!(scale(queue, &mut device.buffer(&[1.5f32, -2.0])?, 3.0)?, [4.5, -6.0]);
    assert_eq!(scale(queue, &mut device.buffer(&[7i32, -2])?, 3)?, [21, -6]);
    assert_eq!(
        [fill::<1>(queue, &mut device.zeros(1)?)?, fill::<2>(queue, &mut device.zeros(1)?)?],
        [[3], [6]]
    );
    Ok(())
}

#[device_test(also(cuda_variants))]
fn indices_come_in_up_to_three_dimensions(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<usize>(5 * 67 * 3)?;
    queue.enqueue(
        [5, 67, 3],
        block!(|[x, y, z]| out[(z * 67 + y) * 5 + x] += (z * 67 + y) * 5 + x),
    )?;
    assert_eq!(queue.read(&out)?, Vec::from_iter(0..out.len()));
    assert_mentions(
        &error_message(queue.enqueue((2, 2), block!(|i| out[i] = 0))),
        &["blocks.rs", "1-D", "2x2"],
    );
    Ok(())
}

#[device_test(also(cuda_variants))]
fn integer_operators_wrap_as_in_a_release_build(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.buffer(&[i32::MAX, i32::MIN])?;
    let mut out = device.zeros::<i32>(2)?;
    queue.enqueue(2, block!(|i| out[i] = -((x[i] + 1) * 3 - 5) ^ (x[i] << (33 + i))))?;
    let expected = |x: i32, count| {
        x.wrapping_add(1).wrapping_mul(3).wrapping_sub(5).wrapping_neg() ^ x.wrapping_shl(count)
    };
    assert_eq!(queue.read(&out)?, [expected(i32::MAX, 33), expected(i32::MIN, 34)]);

    assert_agree!(device, queue, INTS, |x: i32, y| -> i32 {
        if y == 0 || y == -1 { 9 } else { (x / y) ^ (x % y) }
    });
    assert_agree!(device, queue, INTS, |x: i32, y| -> u32 {
        (x as u32 >> (y & 31)) ^ (!x >> (y & 31)) as u32
    });
    assert_agree!(device, queue, INTS, |x: i32, y| -> u8 {
        (x < y) as u8 | u8::from(x as u32 >= y as u32) << 1 | u8::from((x > 0) < (y > 0)) << 2
    });
    Ok(())
}

#[device_test(also(cuda_variants))]
fn integer_methods_agree(device: &Device, queue: &Queue) -> Result<()> {
    assert_agree!(device, queue, INTS, |x: i32, y| -> i32 {
        x.saturating_add(y) ^ x.saturating_sub(y).rotate_left(9)
    });
    assert_agree!(device, queue, [0, 1, 2, 100, 200, 255], |x: u8, y| -> u8 {
        x.saturating_add(y)
            ^ x.saturating_sub(y).rotate_right(y as u32)
            ^ x.wrapping_mul(y).wrapping_neg()
    });
    assert_agree!(device, queue, INTS, |x: i32, y| -> u32 {
        x.abs_diff(y)
            ^ x.unsigned_abs()
            ^ (x.count_ones()
                + 64 * (y as i16).leading_zeros()
                + 4096 * (y as u64).trailing_zeros())
    });
    assert_agree!(device, queue, INTS, |x: i32, y| -> i32 {
        x.min(y) ^ i32::max(x, 5) ^ y.clamp(-8, 40) ^ x.rem_euclid(-7)
    });
    assert_agree!(device, queue, [0, 1, 2, 5, 9], |x: u64, y| -> u64 {
        x.pow(y as u32) + y.pow(5)
    });
    Ok(())
}

#[device_test(also(cuda_variants))]
fn casts_saturate_and_wrap(device: &Device, queue: &Queue) -> Result<()> {
    assert_agree!(device, queue, FLOATS, |x: f32, y| -> i64 {
        x as i32 as i64
            ^ (y as u8 as i64) << 32
            ^ (x as i16 as i64) << 40
            ^ y as i64
            ^ x as u64 as i64
            ^ y as u32 as i64
    });
    assert_agree!(device, queue, INTS, |x: i32, y| -> f32 {
        x as f32 + y as u32 as f32 + x as i8 as f32 + 1 as f32
    });
    assert_agree!(device, queue, INTS, |x: i32, y| -> u64 {
        x as u64 ^ y as u16 as u64 ^ 5_000_000_000 as u64
    });
    Ok(())
}

#[device_test(also(cuda_variants))]
fn exact_float_methods_agree(device: &Device, queue: &Queue) -> Result<()> {
    assert_agree!(device, queue, FLOATS, |x: f32, y| -> f32 { x * y + 0.1 });
    assert_agree!(device, queue, FLOATS, |x: f32, y| -> f32 { x.floor() - y.ceil() * x.trunc() });
    assert_agree!(device, queue, FLOATS, |x: f32, y| -> f32 {
        x.round() + y.round_ties_even() * 8.0
    });
    assert_agree!(device, queue, FLOATS, |x: f32, y| -> f32 {
        x.abs().min(y.abs()) + f32::max(x, 0.5).fract()
    });
    assert_agree!(device, queue, FLOATS, |x: f32, y| -> f32 {
        x.clamp(-1.0, 2.0).copysign(y) * y.signum()
    });
    assert_agree!(device, queue, FLOATS, |x: f32, y| -> f32 { x % y });
    assert_agree!(device, queue, FLOATS, |x: f32, y| -> u32 {
        let kinds = x.is_nan() as u32 + 2 * x.is_finite() as u32 + 4 * x.is_infinite() as u32;
        let order = (x < y) as u32 + 2 * (x >= y) as u32 + 4 * (x != y) as u32;
        f32::from_bits(y.to_bits() >> 1).to_bits()
            ^ (kinds + 8 * order + 64 * y.is_sign_negative() as u32)
    });
    Ok(())
}

#[device_test(also(cuda_variants))]
fn rounded_float_methods_are_close(device: &Device, queue: &Queue) -> Result<()> {
    macro_rules! assert_close {
        ($device:expr, $queue:expr, $ty:ident, |$x:ident, $y:ident| $($expression:expr),*) => {$(
            let values = [0.1, 0.75, 1.3, 2.0, 9.5];
            let (got, expected) =
                both_ways!($device, $queue, values, |$x: $ty, $y| -> $ty { $expression });
            for (got, expected) in got.into_iter().zip(expected) {
                let is_close = (got - expected).abs() <= 32.0 * $ty::EPSILON * expected.abs();
                assert!(is_close, "{}: {got} for {expected}", stringify!($expression));
            }
        )*};
    }
    assert_close!(
        device,
        queue,
        f32,
        |x, y| x.sqrt() / y
            + y.recip()
            + x.mul_add(y, 1.0)
            + x.cbrt()
            + x.hypot(y)
            + x.to_degrees()
            + y.to_radians(),
        x.sin() * y.cos() * x.tan() * x.sin_cos().1,
        x.atan2(y) * y.atan() * (x / 10.0).asin() * (y / 10.0).acos(),
        x.exp() * y.exp2() * x.exp_m1(),
        x.ln() * y.log2() * x.log10() * y.ln_1p() * x.log(y + 1.0),
        x.powf(y) * y.powi(-3),
        x.sinh() * y.cosh() * x.tanh() * y.asinh() * (x + 1.0).acosh() * (y / 20.0).atanh()
    );
    if device.limits().f64 {
        assert_close!(device, queue, f64, |x, y| x.sqrt()
            * y.sin()
            * x.exp()
            * y.ln()
            * x.powf(y)
            * f64::from(x as f32));
    }
    Ok(())
}

#[device_test(also(cuda_variants))]
fn control_flow_agrees(device: &Device, queue: &Queue) -> Result<()> {
    assert_agree!(device, queue, [0, 1, 2, 3, 6, 27], |x: u32, y| -> u32 {
        let (mut n, mut steps) = (x + 1, 0);
        let found = 'search: loop {
            let parity;
            if n % 2 == 0 {
                parity = 0
            } else {
                parity = 1
            }
            for tries in 0..y {
                if tries % 3 == parity {
                    continue;
                } else if tries > 4 && n > 500 {
                    break 'search n + tries;
                }
                steps += tries;
            }
            n = if n == 1 {
                break 0;
            } else if parity == 0 {
                n / 2
            } else {
                3 * n + 1
            };
        };
        let extra = 'early: {
            if found == 0 || x / found > 1 {
                break 'early 7;
            }
            let mut k = 0;
            while k * k < found {
                k += 1;
            }
            k
        };
        found + 1000 * steps + extra
    });
    Ok(())
}

#[device_test(also(cuda_variants))]
fn ranges_agree_at_the_ends_of_their_types(device: &Device, queue: &Queue) -> Result<()> {
    assert_agree!(device, queue, [i8::MIN, -5, 0, 1, 100, i8::MAX], |x: i8, y| -> i32 {
        let mut hash = 0i32;
        for k in x..=y {
            hash = hash.wrapping_mul(31).wrapping_add(k.into());
        }
        for k in (x..y).rev().step_by(7) {
            hash = hash.wrapping_mul(31).wrapping_add(k as i32);
        }
        for k in (x..=y).step_by(200).rev() {
            hash = hash.wrapping_mul(31).wrapping_add(k as i32);
        }
        for _ in (y..x).step_by(1000) {
            hash ^= 1;
        }
        hash
    });
    Ok(())
}

#[device_test(also(cuda_variants))]
fn a_block_returns_early_and_runs_operands_in_order(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.buffer(&[-1; 4])?;
    queue.enqueue(
        100,
        block!(|i| {
            let mut n = if i < out.len() { i as i32 } else { return };
            let n = n * 100
                + {
                    n += 1;
                    n
                } * 10
                + n;
            out[i] = n;
        }),
    )?;
    assert_eq!(queue.read(&out)?, [11, 122, 233, 344]);
    Ok(())
}

#[device_test(also(cuda_variants))]
fn further_integer_methods_agree(device: &Device, queue: &Queue) -> Result<()> {
    assert_agree!(device, queue, INTS, |x: i32, y| -> i32 {
        x.saturating_mul(y)
            ^ x.midpoint(y).rotate_left(5)
            ^ (x.div_euclid(-7) + y.div_euclid(8))
            ^ x.signum() << 9
    });
    assert_agree!(device, queue, [i8::MIN, -3, -1, 0, 2, 64, i8::MAX], |x: i8, y| -> i8 {
        x.saturating_mul(y)
            ^ x.reverse_bits()
            ^ y.wrapping_abs()
            ^ i8::from(x.is_positive() == y.is_negative())
    });
    assert_agree!(device, queue, [0, 1, 2, 3, 8, 1000, 1 << 40, u64::MAX - 9], |x: u64,
                                                                                y|
     -> u64 {
        let counts = x.count_zeros() + 99 * x.leading_ones() + 9999 * y.trailing_ones();
        let facts = u64::from(x.is_multiple_of(y)) + 2 * u64::from(x.is_power_of_two());
        let rounded = x.div_ceil(y.max(1)) ^ (x / 2).next_power_of_two() ^ y.next_multiple_of(7);
        x.saturating_mul(y)
            ^ x.midpoint(y)
            ^ x.swap_bytes()
            ^ y.reverse_bits()
            ^ rounded
            ^ facts
            ^ counts as u64
    });
    Ok(())
}

#[device_test(also(cuda_variants))]
fn whole_powers_and_quotients_of_floats_are_exact(device: &Device, queue: &Queue) -> Result<()> {
    assert_agree!(device, queue, [-7.0, -2.0, 1.0, 3.0], |x: f32, y| -> f32 {
        x.powi(2) + x.powi(0) + (y + 0.5).powi(x.abs() as i32) + x.div_euclid(4.0f32.copysign(y))
    });
    assert_agree!(device, queue, FLOATS, |x: f32, y| -> u8 {
        (-1.5..y).contains(&x) as u8 + 2 * (y..=2.5).contains(&x) as u8
    });
    Ok(())
}

#[device_test(also(cuda_variants))]
fn tuples_are_assigned_captured_and_constant(device: &Device, queue: &Queue) -> Result<()> {
    #[derive(Clone, Copy)]
    enum Mode {
        Seven = 7,
    }
    impl Mode {
        const BOTH: (u32, (bool, u8)) = (Self::Seven as u32, (true, 3));
    }
    let size = (5u32, (false, 2u8));
    assert_agree!(device, queue, [0, 1, 6], |x: u32, y| -> u32 {
        let (mut a, mut b, mut nest) = (x, 1, if x > y { size } else { Mode::BOTH });
        for _ in 0..y {
            (a, b) = (b, a + b);
            (_, (nest.1.0, nest.0)) = (a, (!nest.1.0, nest.0 + a));
            nest.1.1 += Mode::BOTH.1.1;
        }
        let (first, ..) = nest;
        a + 100 * first + nest.1.0 as u32 + nest.1.1 as u32 * Mode::Seven as u32 + 'é' as u32
    });
    Ok(())
}

#[device_test(also(cuda_variants))]
fn a_variable_may_get_its_value_later_on_every_way(device: &Device, queue: &Queue) -> Result<()> {
    let even = device.buffer(&[1, 2])?;
    let odd = device.buffer(&[10, 20, 30])?;
    let mut out = device.zeros::<usize>(4)?;
    let block = block!(|i| {
        let (slice, mut sum): (&[usize], _) = (&even, 0);
        let chosen;
        'choice: {
            if i == 3 {
                return;
            } else if i == 1 {
                chosen = &odd;
                break 'choice;
            }
            loop {
                if sum >= i {
                    chosen = slice;
                    break;
                }
                sum += 1;
            }
        }
        for (k, &value) in chosen.iter().enumerate() {
            sum += k * value;
        }
        for value in chosen {
            sum += 100 * *value;
        }
        out[i] = sum;
    });
    queue.enqueue(4, block)?;
    assert_eq!(queue.read(&out)?, [302, 6080, 304, 0]);
    Ok(())
}

#[device_test(also(cuda_variants))]
#[deny(warnings)]
fn lints_can_be_allowed_within_a_block(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<i8>(1)?;
    let block = block!(|i| {
        #[expect(unused_variables, overflowing_literals)]
        let (wrapped, spare) = (0xff, 1);
        out[i] = wrapped;
    });
    queue.enqueue(1, block)?;
    assert_eq!(queue.read(&out)?, [-1]);
    Ok(())
}
