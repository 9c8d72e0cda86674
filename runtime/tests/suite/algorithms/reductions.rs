//! Sums, general reductions, extremes, and reductions by key.

use fastrand::Rng;
use petrary::{Buffer, Device, Plain, Queue, Result, algorithms, block, device};
use test_support::{assert_mentions, device_test, error_message};

use super::support::{Affine, assert_same, cases, few_cases, generate, then_each};

#[device_test(also(cuda_variants))]
pub fn a_sum_wraps(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in cases(device) {
        let values = generate(len, || random.u32(..));
        let x = device.buffer(&values)?;
        let factor = random.u32(..);
        let sum = algorithms::sum(queue, len, block!(|i| x[i] * factor))?;
        let expected = values.iter().fold(0u32, |sum, value| sum.wrapping_add(*value));
        assert_eq!(queue.read(&sum)?, [expected.wrapping_mul(factor)], "of {len}");
    }
    Ok(())
}

#[device_test]
fn a_sum_of_floats_is_close_and_always_the_same(device: &Device, queue: &Queue) -> Result<()> {
    let (len, mut random) = cases(device).into_iter().max_by_key(|case| case.0).unwrap();
    let values = generate(len, || random.f32());
    let x = device.buffer(&values)?;
    let sum = || queue.read(&algorithms::sum(queue, len, block!(|i| x[i] * x[i]))?);
    let first = sum()?[0];
    let exact: f64 = values.iter().map(|&value| f64::from(value * value)).sum();
    assert!((f64::from(first) / exact - 1.0).abs() < 1e-5, "{first} and {exact}");
    for _ in 0..3 {
        assert_eq!(sum()?, [first]);
    }
    Ok(())
}

#[device_test(also(cuda_variants))]
pub fn a_reduction_keeps_the_order(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in cases(device) {
        let values = generate(len, || Affine::random(&mut random));
        let x = device.buffer(&values)?;
        let value = block!(|i| x[i]);
        let found =
            algorithms::reduce(queue, len, Affine::IDENTITY, value, block!(|a, b| a.then(b)))?;
        let expected = values.into_iter().fold(Affine::IDENTITY, Affine::then);
        assert_eq!(queue.read(&found)?, [expected], "of {len}");
    }
    Ok(())
}

#[device_test(also(cuda_variants))]
fn extremes_have_their_first_index(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in cases(device) {
        let values = generate(len, || random.i32(-500..500));
        let x = device.buffer(&values)?;
        let least = algorithms::min(queue, len, block!(|i| x[i]))?;
        let expected = values.iter().min();
        assert_eq!(queue.read(&least.value)?.first(), expected);
        let index = values.iter().position(|value| Some(value) == expected);
        assert_eq!(queue.read(&least.index)?, Vec::from_iter(index));
    }
    Ok(())
}

#[device_test]
fn a_maximum_skips_nan_and_may_be_the_least_number(device: &Device, queue: &Queue) -> Result<()> {
    let greatest = |values: &[f32]| -> Result<(f32, usize)> {
        let x = device.buffer(values)?;
        let found = algorithms::max(queue, x.len(), block!(|i| x[i]))?;
        Ok((queue.read(&found.value)?[0], queue.read(&found.index)?[0]))
    };
    assert_eq!(greatest(&[f32::NAN, -1.0, 3.0, -f32::NAN, 3.0])?, (3.0, 2));
    assert_eq!(
        greatest(&[f32::NAN, f32::NEG_INFINITY, f32::NEG_INFINITY])?,
        (f32::NEG_INFINITY, 1)
    );
    assert!(matches!(greatest(&[f32::NAN; 3])?, (value, 0) if value.is_nan()));
    Ok(())
}

#[device_test(only(cpu, cuda))]
fn extremes_of_other_sizes(_device: &Device, queue: &Queue) -> Result<()> {
    fn check<T: algorithms::Key + Ord + std::fmt::Debug>(
        queue: &Queue,
        value: fn(&mut Rng) -> T,
    ) -> Result<()> {
        for (len, mut random) in few_cases() {
            let values = generate(len, || value(&mut random));
            let x = queue.device().buffer(&values)?;
            let found = algorithms::max(queue, len, block!(|i| x[i]))?;
            let (index, &expected) = values.iter().enumerate().rev().max_by_key(|it| it.1).unwrap();
            assert_eq!(queue.read(&found.value)?, [expected]);
            assert_eq!(queue.read(&found.index)?, [index]);
        }
        Ok(())
    }

    check(queue, |random| random.i8(..))?;
    check(queue, |random| random.u64(..))?;
    check(queue, |random| random.i128(..))
}

/// Returns keys in runs that are short, or that may cross many tiles.
fn keys_in_runs(len: usize, random: &mut Rng) -> Vec<u16> {
    let mut keys = Vec::new();
    while keys.len() < len {
        let longest = if random.u8(..) == 0 { len } else { 5 };
        keys.extend(std::iter::repeat_n(random.u16(..3) << 8, random.usize(1..=longest)));
    }
    keys.truncate(len);
    keys
}

/// Returns the key of each run, and its values joined.
fn by_key<T: Copy>(keys: &[u16], values: &[T], combine: fn(T, T) -> T) -> (Vec<u16>, Vec<T>) {
    let pairs = Vec::from_iter(keys.iter().zip(values));
    let total = |run: &[(&u16, &T)]| run.iter().map(|pair| *pair.1).reduce(combine).unwrap();
    pairs.chunk_by(|a, b| a.0 == b.0).map(|run| (*run[0].0, total(run))).unzip()
}

#[device_test(also(cuda_variants))]
pub fn each_run_of_keys_is_reduced_in_order(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in cases(device) {
        let keys = keys_in_runs(len, &mut random);
        let values = generate(len, || Affine::random(&mut random));
        let x = device.buffer(&values)?;
        let (run_keys, totals) = algorithms::reduce_by_key(
            queue,
            &device.buffer(&keys)?,
            Affine::IDENTITY,
            block!(|i| x[i]),
            block!(|a, b| a.then(b)),
        )?;
        let expected = by_key(&keys, &values, Affine::then);
        assert_same(&queue.read(&run_keys)?, &expected.0);
        assert_same(&queue.read(&totals)?, &expected.1);
    }
    Ok(())
}

#[device_test(only(cpu, cuda))]
fn small_and_large_values_are_reduced_by_key(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in few_cases() {
        let keys = keys_in_runs(len, &mut random);
        let key_buffer = device.buffer(&keys)?;

        // Outputs that are too short get the first runs.
        let mut run_keys = device.zeros(5)?;
        let mut counts = device.zeros(7)?;
        let count = algorithms::reduce_by_key_into(
            queue,
            &key_buffer,
            &mut run_keys,
            &mut counts,
            0u32,
            block!(|_i| 1),
            block!(|a, b| a + b),
        )?;
        let expected = by_key(&keys, &vec![1u32; len], |a, b| a + b);
        assert_eq!(queue.read(&count)?, [expected.0.len()]);
        assert_eq!(queue.read(&run_keys)?, expected.0[..5]);
        assert_eq!(queue.read(&counts)?, expected.1[..7]);

        let values = generate(len, || [(); 3].map(|()| Affine::random(&mut random)));
        let x = device.buffer(&values)?;
        let (_, totals) = algorithms::reduce_by_key(
            queue,
            &key_buffer,
            [Affine::IDENTITY; 3],
            block!(|i| x[i]),
            block!(|a, b| then_each(a, b)),
        )?;
        assert_same(&queue.read(&totals)?, &by_key(&keys, &values, then_each).1);
    }
    Ok(())
}

#[device_test(only(cpu, cuda))]
fn the_largest_values_are_reduced_by_key(device: &Device, queue: &Queue) -> Result<()> {
    fn sum_rows<const N: usize>(queue: &Queue, keys: &Buffer<u16>) -> Result<Vec<[u32; N]>> {
        let add = block!(|a: [u32; N], b: [u32; N]| -> [u32; N] {
            let mut sum = a;
            for k in 0..N {
                sum[k] += b[k];
            }
            sum
        });
        let row = block!(|i| [i as u32; N]);
        queue.read(&algorithms::reduce_by_key(queue, keys, [0; N], row, add)?.1)
    }

    let keys = keys_in_runs(1500, &mut Rng::with_seed(8));
    let sums = by_key(&keys, &Vec::from_iter(0..1500u32), |a, b| a + b).1;
    let keys = device.buffer(&keys)?;
    assert_same(&sum_rows::<12>(queue, &keys)?, &Vec::from_iter(sums.iter().map(|&sum| [sum; 12])));
    assert_same(&sum_rows::<64>(queue, &keys)?, &Vec::from_iter(sums.iter().map(|&sum| [sum; 64])));
    assert_mentions(&error_message(sum_rows::<65>(queue, &keys)), &["260 bytes", "256"]);
    Ok(())
}

#[device_test]
fn a_users_type_is_summed(device: &Device, queue: &Queue) -> Result<()> {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Plain)]
    #[repr(C)]
    struct Point {
        x: f32,
        y: f32,
    }

    #[device]
    impl std::ops::Add for Point {
        type Output = Self;

        fn add(self, other: Self) -> Self {
            Self { x: self.x + other.x, y: self.y + other.y }
        }
    }

    let points = device.buffer(&[Point { x: 1.0, y: -0.5 }; 600])?;
    let sum = algorithms::sum(queue, points.len(), block!(|i| points[i]))?;
    assert_eq!(queue.read(&sum)?, [Point { x: 600.0, y: -300.0 }]);
    Ok(())
}
