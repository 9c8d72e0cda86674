//! `f16` and `bf16`, against the `half` crate on the host.

use std::num::FpCategory;

use petrary::{
    Device, Plain, Queue, Range, Result, Source, atomic, bf16, block, enqueue, f16, group,
};
use test_support::{assert_mentions, device_test, error_message};

use crate::support::assert_agree;

macro_rules! tests {
    ($($name:ident: $ty:ident, $least:expr;)*) => {$(mod $name {
        use super::*;

        fn values() -> Vec<$ty> {
            let special = [$ty::ZERO, $ty::ONE, $ty::EPSILON, $ty::MAX, $ty::INFINITY, $ty::NAN];
            let others = [0.1, 3.0, 255.0, 1e-3, $least].map($ty::from_f32);
            special.into_iter().chain(others).flat_map(|x| [x, -x]).collect()
        }

        #[device_test]
        fn operators(device: &Device, queue: &Queue) -> Result<()> {
            assert_agree!(device, queue, values(), |x: $ty, y| -> [$ty; 9] {
                let mut updated = x;
                updated *= &y;
                updated += $ty::PI;
                let order = [x < y, x <= y, x == y, x != y, x > y, x >= y];
                let mut flags = 0u8;
                for holds in order {
                    flags = flags * 2 + holds as u8;
                }
                let sum = [x, y, y, $ty::ONE].iter().sum();
                // Dividing by the greatest `bf16` could give a subnormal number.
                let quotient = x / y.clamp($ty::from(-100i8), $ty::from(100u8));
                [x + y, x - y, x * y, quotient, x % y, -x, updated, flags.into(), sum]
            });
            Ok(())
        }

        #[device_test]
        fn methods(device: &Device, queue: &Queue) -> Result<()> {
            assert_agree!(device, queue, values(), |x: $ty, y| -> [f32; 7] {
                // This reaches subnormal numbers too.
                let bits = $ty::from_bits(x.to_bits() ^ y.to_bits() >> 9);
                let facts = [
                    bits.is_nan(),
                    bits.is_finite(),
                    bits.is_infinite(),
                    bits.is_normal(),
                    bits.is_sign_negative(),
                    bits.classify() == FpCategory::Subnormal,
                ];
                let mut flags = bits.classify() as u16;
                for holds in facts {
                    flags = flags * 2 + holds as u16;
                }
                let swapped = $ty::from_be_bytes(y.to_le_bytes()).copysign(x).to_bits();
                let rounded = $ty::from_f32(x.to_f32() * 1.003 + f32::from(y));
                let results = [x.min(y), x.max(y), x.signum(), rounded, $ty::default()];
                let mut all = [flags.into(), swapped.into(), 0.0, 0.0, 0.0, 0.0, 0.0];
                for (widened, result) in all[2..].iter_mut().zip(results) {
                    *widened = $ty::to_f32(result);
                }
                all
            });
            Ok(())
        }

        #[device_test]
        fn doubles_near_a_tie_round_as_on_the_host(device: &Device, queue: &Queue) -> Result<()> {
            if !device.limits().f64 {
                test_support::skip_optional("conversions from f64, on a device without that type");
                return Ok(());
            }
            let tie = 1.0 + $ty::EPSILON.to_f64() / 2.0;
            let above = [15, 20, 21, 23, 24, 52].map(|digit| tie + 0.5f64.powi(digit));
            let others = [tie, -1e300, 3e-8, f64::from_bits(f64::INFINITY.to_bits() + 1)];
            let values = [&above[..], &others].concat();
            assert_agree!(device, queue, values, |x: f64, y| -> [f64; 2] {
                [$ty::from_f64(x).to_f64(), $ty::from_f64_const(y).into()]
            });
            Ok(())
        }

        #[device_test]
        fn go_wherever_other_numbers_do(device: &Device, queue: &Queue) -> Result<()> {
            #[derive(Clone, Copy, Debug, PartialEq, Plain)]
            #[repr(C)]
            struct Sample {
                weight: $ty,
                place: [$ty; 2],
            }

            let sample = Sample { weight: $ty::from(3u8), place: [$ty::ONE, $ty::E] };
            let step = $ty::from_f32(0.5);
            let mut samples = device.zeros::<Sample>(7)?;
            let mut totals = device.buffer(&[$ty::ONE; 7])?;
            let block = block!(|i| {
                let own = $ty::from(i as u8) * step;
                let mut shared = group::shared::<[$ty; 8]>();
                shared[i] = own;
                atomic::fetch_add(&mut shared[7], own);
                atomic::fetch_sub(&mut totals[0], own);
                atomic::fetch_min(&mut totals[1], own - step);
                atomic::fetch_max(&mut totals[2], own);
                atomic::compare_and_swap(&mut totals[3], $ty::ONE, step);
                group::barrier();
                let place = [shared[6 - i], group::prefix_sum(own)];
                let reduced = [group::sum(own), group::max(own), atomic::load(&shared[7])];
                if i == 0 {
                    totals[4..].copy_from_slice(&reduced);
                }
                enqueue(1, |_| samples[i] = Sample { weight: sample.weight + own, place });
            });
            queue.enqueue(Range::from(7).in_groups_of(7), block)?;
            let expected = (0..7u8).map(f32::from).map(|k| Sample {
                weight: $ty::from_f32(3.0 + k / 2.0),
                place: [3.0 - k / 2.0, (k * k - k) / 4.0].map($ty::from_f32),
            });
            assert_eq!(queue.read(&samples)?, Vec::from_iter(expected));
            let expected = [-9.5, -0.5, 3.0, 0.5, 10.5, 3.0, 10.5].map($ty::from_f32);
            assert_eq!(queue.read(&totals)?, expected);
            Ok(())
        }
    })*};
}
// Devices keep the subnormal numbers of `f16`, but may flush those of `bf16`.
tests! {
    of_f16: f16, 2e-7;
    of_bf16: bf16, 1e-15;
}

#[device_test]
fn f16_is_the_half_of_opencl_c(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(half a, global half *x) { x[get_global_id(0)] *= a; }";
    let kernel = device.build(&Source::new("k.cl", text))?.kernel("k")?;
    let x = device.buffer(&[f16::ONE, f16::PI])?;
    // SAFETY: the kernel accesses one element for each work-item.
    let launch = |a| unsafe { queue.launch(2, &kernel, &[a, &x]) };
    launch(&f16::E)?;
    assert_eq!(queue.read(&x)?, [f16::E, f16::PI * f16::E]);
    assert_mentions(&error_message(launch(&bf16::E)), &["`half`", "bf16"]);
    Ok(())
}

#[device_test]
fn an_assignment_operator_evaluates_its_place_first(device: &Device, queue: &Queue) -> Result<()> {
    // The primitive types evaluate the right side first.
    assert_agree!(device, queue, [f16::ONE], |x: f16, y| -> [f16; 2] {
        let mut pair = [x, y];
        let mut index = 0;
        pair[index] += {
            index += 1;
            f16::from(index as u8)
        };
        pair
    });
    Ok(())
}
