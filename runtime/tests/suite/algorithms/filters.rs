//! Filters and partitions.

use petrary::{Device, Queue, Result, algorithms, block};
use test_support::{assert_mentions, device_test, error_message};

use super::support::{assert_same, cases, few_cases, generate};

#[device_test(also(cuda_variants))]
pub fn a_filter_keeps_the_order(device: &Device, queue: &Queue) -> Result<()> {
    for (index, (len, mut random)) in cases(device).into_iter().enumerate() {
        let values = generate(len, || random.f32());
        let x = device.buffer(&values)?;
        let limit = [0.5, 0.99, 0.3, -1.0, 2.0][index % 5];
        let kept = algorithms::filter(queue, &x, block!(|i| x[i] > limit))?;
        let expected = Vec::from_iter(values.into_iter().filter(|&value| value > limit));
        assert_same(&queue.read(&kept)?, &expected);
    }
    Ok(())
}

#[device_test(except(wgpu))]
fn a_filter_fills_what_room_it_has(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in few_cases() {
        let values = generate(len, || [random.u8(..), random.u8(..), random.u8(..)]);
        let x = device.buffer(&values)?;
        let expected = Vec::from_iter(values.into_iter().filter(|value| value[1] < 100));
        for room in [0, expected.len() / 2, len] {
            let mut kept = device.buffer(&vec![[7; 3]; room])?;
            let count = algorithms::filter_into(queue, &x, &mut kept, block!(|i| x[i][1] < 100))?;
            assert_eq!(queue.read(&count)?, [expected.len()]);
            let mut padded = expected.clone();
            padded.resize(room, [7; 3]);
            assert_same(&queue.read(&kept)?, &padded);
        }
    }
    Ok(())
}

#[device_test(only(cpu, cuda, vulkan))]
fn large_values_are_partitioned(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in few_cases() {
        let values = generate(len, || [(); 40].map(|()| random.u32(..)));
        let x = device.buffer(&values)?;
        let (even, odd) = algorithms::partition(queue, &x, block!(|i| x[i][7] % 2 == 0))?;
        let expected: (Vec<_>, Vec<_>) = values.into_iter().partition(|value| value[7] % 2 == 0);
        assert_same(&queue.read(&even)?, &expected.0);
        assert_same(&queue.read(&odd)?, &expected.1);
    }
    Ok(())
}

#[device_test(only(cpu, cuda))]
fn a_filter_gives_indices(device: &Device, queue: &Queue) -> Result<()> {
    for (len, _) in cases(device) {
        let indices = algorithms::filter_indices(queue, len, block!(|i| i % 7 == 0))?;
        assert_same(&queue.read(&indices)?, &Vec::from_iter((0..len).step_by(7)));
    }
    Ok(())
}

#[device_test(also(cuda_variants))]
pub fn a_partition_keeps_the_order_of_both_parts(device: &Device, queue: &Queue) -> Result<()> {
    for (len, mut random) in cases(device) {
        let values = generate(len, || random.u64(..));
        let x = device.buffer(&values)?;
        let (first, second) = algorithms::partition(queue, &x, block!(|i| x[i] & 3 == 0))?;
        let expected: (Vec<_>, Vec<_>) = values.into_iter().partition(|value| value & 3 == 0);
        assert_same(&queue.read(&first)?, &expected.0);
        assert_same(&queue.read(&second)?, &expected.1);
    }
    let x = device.zeros::<u64>(5)?;
    let refused = algorithms::partition_into(queue, &x, &mut device.zeros(4)?, block!(|i| i < 2));
    assert_mentions(&error_message(refused), &["5 values", "room for 4"]);
    Ok(())
}
