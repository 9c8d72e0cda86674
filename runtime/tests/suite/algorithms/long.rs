//! Lengths past 2^32. A device that would take minutes skips them.

use petrary::{Device, DeviceKind, Queue, Result, algorithms, block};
use test_support::{device_test, skip_optional};

use super::support::is_slow;

const LEN: usize = (1 << 32) + 70_001;

#[device_test(only(cpu, cuda, vulkan))]
fn indices_and_counts_pass_32_bits(device: &Device, queue: &Queue) -> Result<()> {
    if is_slow(device) {
        skip_optional("lengths past 2^32 on a software GPU");
        return Ok(());
    }
    let sum = algorithms::sum(queue, LEN, block!(|i| (i >> 32) as u32))?;
    assert_eq!(queue.read(&sum)?, [70_001]);
    let last =
        algorithms::filter_indices_into(queue, LEN, &mut device.zeros(0)?, block!(|i| i > 2))?;
    assert_eq!(queue.read(&last)?, [LEN - 3]);
    Ok(())
}

/// It needs 9 GiB. A processor takes a minute, and so runs it only with `PETRARY_TEST_LONG`.
#[device_test(only(cpu, cuda))]
fn buffers_pass_32_bits(device: &Device, queue: &Queue) -> Result<()> {
    let is_asked = std::env::var_os("PETRARY_TEST_LONG").is_some();
    let is_fast = !is_slow(device) && (is_asked || device.kind() == DeviceKind::DiscreteGpu);
    if !is_fast || device.limits().memory_bytes < 14 << 30 {
        skip_optional("buffers past 2^32 values, without a large GPU or `PETRARY_TEST_LONG`");
        return Ok(());
    }
    let wrong_values = |is_wrong: petrary::Block<'_, fn(usize) -> bool>| {
        queue.read(&algorithms::sum(queue, LEN, block!(|i| is_wrong(i) as usize))?)
    };
    let mut x = device.scratch::<u8>(LEN)?;
    queue.enqueue(LEN, block!(|i| x[i] = if i < 1000 { 9 } else { 1 }))?;
    let counts = algorithms::histogram(queue, LEN, 2, block!(|i| x[i] as usize))?;
    assert_eq!(queue.read(&counts)?, [0, LEN - 1000]);

    algorithms::sort(queue, &mut x)?;
    assert_eq!(wrong_values(block!(|i| x[i] != if i < LEN - 1000 { 1 } else { 9 }))?, [0]);
    let greatest = algorithms::max(queue, LEN, block!(|i| x[i]))?;
    assert_eq!(queue.read(&greatest.index)?, [LEN - 1000]);

    let kept = algorithms::filter(queue, &x, block!(|i| i >= 10))?;
    assert_eq!(kept.len(), LEN - 10);
    assert_eq!(queue.read(&kept.slice(LEN - 1011..LEN - 1009)?)?, [1, 9]);
    drop(kept);

    let mut keys = device.zeros(3)?;
    let mut lengths = device.zeros(3)?;
    let one = block!(|_i| 1usize);
    algorithms::reduce_by_key_into(
        queue,
        &x,
        &mut keys,
        &mut lengths,
        0,
        one,
        block!(|a, b| a + b),
    )?;
    assert_eq!(queue.read(&lengths)?, [LEN - 1000, 1000, 0]);

    algorithms::prefix_sum(queue, &mut x)?;
    let is_wrong = block!(|i| x[i] != (i + 8 * i.saturating_sub(LEN - 1000)) as u8);
    assert_eq!(wrong_values(is_wrong)?, [0]);
    Ok(())
}
