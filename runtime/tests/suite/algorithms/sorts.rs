//! Sorts, and the greatest or least keys.

use std::cmp::Ordering;

use fastrand::Rng;
use petrary::algorithms::{self, Key};
use petrary::{Device, Queue, Result, bf16, f16, reinterpret};
use test_support::{assert_mentions, device_test, error_message};

use super::support::{assert_same, cases, few_cases, generate};

/// Returns keys with any bits, among which the extremes and equal keys are common.
fn keys<K: Key>(len: usize, random: &mut Rng) -> Vec<K> {
    let top = 1 << (8 * size_of::<K>() - 1);
    let common = [0, u128::MAX, top, top - 1, random.u128(..)];
    generate(len, || {
        let bits = common.get(random.usize(..20)).copied().unwrap_or_else(|| random.u128(..));
        reinterpret(bits)
    })
}

/// Returns the keys' bits, which tell NaNs and zeros apart.
fn bits<K: Key>(keys: &[K]) -> Vec<u128> {
    keys.iter().map(|&key| reinterpret(key)).collect()
}

/// Checks all that orders keys of one type: both directions of sorting, and of selecting.
fn check_type<K: Key>(queue: &Queue, order: fn(&K, &K) -> Ordering) -> Result<()> {
    for (len, mut random) in few_cases() {
        let keys = keys::<K>(len, &mut random);
        let mut sorted = keys.clone();
        sorted.sort_by(order);
        let mut x = queue.device().buffer(&keys)?;
        let (least, _) = algorithms::bottom_k(queue, &x, len / 3)?;
        assert_same(&bits(&queue.read(&least)?), &bits(&sorted[..len / 3]));
        algorithms::sort(queue, &mut x)?;
        assert_same(&bits(&queue.read(&x)?), &bits(&sorted));

        sorted.reverse();
        let mut x = queue.device().buffer(&keys)?;
        algorithms::sort_descending(queue, &mut x)?;
        assert_same(&bits(&queue.read(&x)?), &bits(&sorted));
    }
    Ok(())
}

#[device_test(also(cuda_variants))]
pub fn words_are_sorted(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in cases(device) {
        let mut keys = keys::<u32>(len, &mut random);
        let mut x = device.buffer(&keys)?;
        algorithms::sort(queue, &mut x)?;
        keys.sort_unstable();
        assert_same(&queue.read(&x)?, &keys);
    }
    Ok(())
}

#[device_test(only(cpu))]
pub fn every_type_of_key_is_ordered(_device: &Device, queue: &Queue) -> Result<()> {
    macro_rules! check {
        ($order:ident: $($ty:ty)*) => {$( check_type(queue, <$ty>::$order)?; )*};
    }
    check!(cmp: u8 i8 u16 i16 u32 i32 u64 i64 usize isize u128 i128);
    check!(total_cmp: f16 bf16 f32 f64);
    Ok(())
}

/// The other devices take one type of each size, since keys are moved as their bits.
#[device_test(except(cpu))]
fn keys_of_every_size_are_sorted(device: &Device, queue: &Queue) -> Result<()> {
    fn check<K: Key>(queue: &Queue, len: usize, order: fn(&K, &K) -> Ordering) -> Result<()> {
        let mut keys = keys::<K>(len, &mut Rng::with_seed(3));
        let mut x = queue.device().buffer(&keys)?;
        algorithms::sort(queue, &mut x)?;
        keys.sort_by(order);
        assert_same(&bits(&queue.read(&x)?), &bits(&keys));
        Ok(())
    }

    let len = if super::support::is_slow(device) { 4500 } else { 1_000_003 };
    check(queue, 2 * len, i8::cmp)?;
    check(queue, len, f64::total_cmp)?;
    if device.kind() == petrary::DeviceKind::SoftwareGpu && device.id().starts_with("wgpu") {
        // Each type takes seconds to compile there, and `vulkan` has the others.
        return Ok(());
    }
    check(queue, 2 * len, f16::total_cmp)?;
    check(queue, 2 * len, f32::total_cmp)?;
    check(queue, len / 2, i128::cmp)
}

/// A processor skips the bytes in which all keys agree.
#[device_test(only(cpu))]
fn keys_may_differ_in_any_set_of_bytes(device: &Device, queue: &Queue) -> Result<()> {
    let mut random = Rng::with_seed(4);
    for set in 0..256 {
        let mask: u64 =
            reinterpret([0, 1, 2, 3, 4, 5, 6, 7].map(|byte| (set >> byte & 1) as u8 * 0x83));
        let common = random.u64(..);
        let mut keys = generate(100, || f64::from_bits(common ^ random.u64(..) & mask));
        let mut x = device.buffer(&keys)?;
        algorithms::sort(queue, &mut x)?;
        keys.sort_by(f64::total_cmp);
        assert_same(&bits(&queue.read(&x)?), &bits(&keys));
    }
    for mut keys in [[5u8, 5, 5], [5, 3, 4]] {
        let mut x = device.buffer(&keys)?;
        algorithms::sort(queue, &mut x)?;
        keys.sort_unstable();
        assert_eq!(queue.read(&x)?, keys);
    }
    Ok(())
}

/// A processor sorts long keys by their high bytes first. Keys that share those are then neighbours,
/// or too many for that, or all equal.
#[device_test(only(cpu, opencl))]
fn long_keys_may_share_their_high_bytes(device: &Device, queue: &Queue) -> Result<()> {
    const LEN: usize = 50_000;
    let mut random = Rng::with_seed(5);
    for (prefixes, suffixes) in [(LEN / 6, 4), (LEN / 25, 1000), (3, 1000), (2, 1)] {
        let highs = generate(prefixes, || random.u64(..) << 32);
        let lows = generate(suffixes, || random.u64(..) >> 32);
        let key = || highs[random.usize(..prefixes)] | lows[random.usize(..suffixes)];
        let keys = Vec::from_iter(generate(LEN, key).into_iter().map(f64::from_bits));
        let mut order = Vec::from_iter(0..LEN);
        let mut x = device.buffer(&keys)?;
        let mut values = device.buffer(&order)?;
        algorithms::sort_by_key_descending(queue, &mut x, &mut values)?;
        order.sort_by(|&a, &b| keys[b].total_cmp(&keys[a]));
        assert_same(&queue.read(&values)?, &order);
        let expected = Vec::from_iter(order.iter().map(|&i| keys[i]));
        assert_same(&bits(&queue.read(&x)?), &bits(&expected));
    }
    Ok(())
}

#[device_test(also(cuda_variants))]
pub fn a_sort_by_key_is_stable(device: &Device, queue: &Queue) -> Result<()> {
    for (index, (len, mut random)) in cases(device).into_iter().enumerate() {
        let keys = keys::<i16>(len, &mut random);
        let mut order = Vec::from_iter(0..len);
        let mut x = device.buffer(&keys)?;
        let mut values = device.buffer(&order)?;
        if index % 2 == 0 {
            algorithms::sort_by_key(queue, &mut x, &mut values)?;
            order.sort_by_key(|&i| keys[i]);
        } else {
            algorithms::sort_by_key_descending(queue, &mut x, &mut values)?;
            order.sort_by_key(|&i| std::cmp::Reverse(keys[i]));
        }
        assert_same(&queue.read(&values)?, &order);
        assert_same(&queue.read(&x)?, &Vec::from_iter(order.iter().map(|&i| keys[i])));
    }
    let refused = algorithms::sort_by_key(
        queue,
        &mut device.zeros::<i16>(3)?,
        &mut device.zeros::<usize>(2)?,
    );
    assert_mentions(&error_message(refused), &["3 keys", "2 values"]);
    Ok(())
}

#[device_test(only(cpu, cuda, opencl))]
fn values_of_odd_and_large_sizes_move_with_their_keys(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    fn check<const N: usize>(device: &Device, queue: &Queue) -> Result<()> {
        for (len, mut random) in few_cases() {
            let mut pairs = generate(len, || (random.u8(..), [(); N].map(|()| random.u16(..))));
            let (keys, values): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let mut values = device.buffer(&values)?;
            algorithms::sort_by_key(queue, &mut device.buffer(&keys)?, &mut values)?;
            pairs.sort_by_key(|pair| pair.0);
            assert_same(&queue.read(&values)?, &Vec::from_iter(pairs.iter().map(|pair| pair.1)));
        }
        Ok(())
    }

    check::<3>(device, queue)?;
    check::<20>(device, queue)
}

#[device_test(also(cuda_variants))]
fn the_top_k_break_ties_by_index(device: &Device, queue: &Queue) -> Result<()> {
    for (len, k) in [(0, 3), (5, 0), (5, 9), (300, 1), (9000, 700)] {
        let keys = keys::<i16>(len, &mut Rng::with_seed(k as u64));
        let (top, indices) = algorithms::top_k(queue, &device.buffer(&keys)?, k)?;
        let mut order = Vec::from_iter(0..len);
        order.sort_by_key(|&i| std::cmp::Reverse(keys[i]));
        order.truncate(k);
        assert_same(&queue.read(&indices)?, &order);
        let expected = Vec::from_iter(order.iter().map(|&i| keys[i]));
        assert_same(&bits(&queue.read(&top)?), &bits(&expected));
    }
    Ok(())
}
