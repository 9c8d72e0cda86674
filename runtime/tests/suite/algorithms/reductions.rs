//! Sums, general reductions, extremes, and reductions by key.

use fastrand::Rng;
use petrary::{Device, Queue, Result, algorithms, block};
use test_support::device_test;

use super::support::{Affine, assert_same, cases, few_cases, generate, then_each};

#[device_test]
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

#[device_test]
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

#[device_test]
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
fn extremes_of_other_sizes(device: &Device, queue: &Queue) -> Result<()> {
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

    _ = device;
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

#[device_test]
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
