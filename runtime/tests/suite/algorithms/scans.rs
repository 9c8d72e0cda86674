//! Prefix sums and general scans.

use petrary::{Device, Plain, Queue, Result, algorithms, block, device};
use test_support::device_test;

use super::support::{Affine, assert_same, cases, few_cases, generate, is_slow, then_each};

/// Returns the identity, and then the total up to each value.
fn running<T: Copy>(values: &[T], identity: T, combine: fn(T, T) -> T) -> Vec<T> {
    let mut totals = vec![identity];
    for (i, &value) in values.iter().enumerate() {
        totals.push(combine(totals[i], value));
    }
    totals
}

#[device_test(also(cuda_variants))]
pub fn a_prefix_sum_wraps_and_keeps_to_its_slice(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in cases(device) {
        let start = len % 3;
        let mut values = generate(start + len + 2, || random.u32(..));
        let whole = device.buffer(&values)?;
        algorithms::prefix_sum(queue, &mut whole.slice(start..start + len)?)?;
        let part = &mut values[start..start + len];
        part.copy_from_slice(&running(part, 0, u32::wrapping_add)[..len]);
        assert_same(&queue.read(&whole)?, &values);
    }
    Ok(())
}

#[device_test(also(cuda_variants))]
pub fn a_scan_keeps_the_order(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in cases(device) {
        let values = generate(len, || Affine::random(&mut random));
        let mut x = device.buffer(&values)?;
        algorithms::inclusive_scan(queue, &mut x, Affine::IDENTITY, block!(|a, b| a.then(b)))?;
        assert_same(&queue.read(&x)?, &running(&values, Affine::IDENTITY, Affine::then)[1..]);
    }
    Ok(())
}

#[device_test(only(cpu, cuda, vulkan))]
fn small_and_large_values_are_scanned(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in few_cases() {
        let bytes = generate(len, || random.u8(..));
        let mut x = device.buffer(&bytes)?;
        algorithms::inclusive_sum(queue, &mut x)?;
        assert_same(&queue.read(&x)?, &running(&bytes, 0, u8::wrapping_add)[1..]);

        let values = generate(len, || [(); 3].map(|()| Affine::random(&mut random)));
        let identity = [Affine::IDENTITY; 3];
        let mut x = device.buffer(&values)?;
        algorithms::exclusive_scan(queue, &mut x, identity, block!(|a, b| then_each(a, b)))?;
        assert_same(&queue.read(&x)?, &running(&values, identity, then_each)[..len]);
    }
    Ok(())
}

#[device_test(only(cpu, cuda))]
fn sums_of_floats_are_close_and_always_the_same(device: &Device, queue: &Queue) -> Result<()> {
    // With look-back, the shorter length has two batches of tiles, and the longer has 48.
    let (len, repeats) = if is_slow(device) { (280_000, 1) } else { (12_500_000, 3) };
    let value = |i: usize| (i * 7919 % 1000) as f32 * 0.001;
    let original = device.buffer(&Vec::from_iter((0..len).map(value)))?;
    let sums = || {
        let mut x = device.scratch(len)?;
        queue.copy(&original, &mut x)?;
        algorithms::prefix_sum(queue, &mut x)?;
        queue.read(&x)
    };
    let first = sums()?;
    let mut exact = 0.0;
    for (i, &sum) in first.iter().enumerate() {
        assert!((f64::from(sum) - exact).abs() <= 1e-4 * exact, "{sum} at {i} is not {exact}");
        exact += f64::from(value(i));
    }
    for _ in 0..repeats {
        assert_same(&sums()?, &first);
    }
    Ok(())
}

#[device_test(only(cpu))]
fn a_large_float_does_not_swallow_all_later_ones(device: &Device, queue: &Queue) -> Result<()> {
    let large = 2f32.powi(24);
    let mut values = vec![1.0; 1 << 20];
    values[0] = large;
    let mut x = device.buffer(&values)?;
    algorithms::inclusive_sum(queue, &mut x)?;
    for (i, sum) in queue.read(&x)?.into_iter().enumerate() {
        // Ones are lost only in the first run of 16,384 values, and in the sum's own.
        assert!((sum - large - i as f32).abs() <= 32_768.0, "{sum} at {i}");
    }
    Ok(())
}

#[device_test(only(cpu, cuda))]
fn enums_and_bools_pass_between_groups(device: &Device, queue: &Queue) -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, Plain)]
    #[repr(u8)]
    enum Reading {
        Missing,
        Value(f32),
    }

    #[device]
    fn latest(a: Reading, b: Reading) -> Reading {
        if let Reading::Missing = b { a } else { b }
    }

    for (len, mut random) in few_cases() {
        let reading =
            |i: usize| if i % 9000 == 50 { Reading::Value(i as f32) } else { Reading::Missing };
        let values = Vec::from_iter((0..len).map(reading));
        let mut x = device.buffer(&values)?;
        algorithms::inclusive_scan(queue, &mut x, Reading::Missing, block!(|a, b| latest(a, b)))?;
        assert_same(&queue.read(&x)?, &running(&values, Reading::Missing, latest)[1..]);

        let flags = generate(len, || random.bool());
        let mut x = device.buffer(&flags)?;
        algorithms::exclusive_scan(queue, &mut x, false, block!(|a, b| a ^ b))?;
        assert_same(&queue.read(&x)?, &running(&flags, false, |a, b| a ^ b)[..len]);
    }
    Ok(())
}
