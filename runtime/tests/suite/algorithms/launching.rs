//! Algorithms in sequences, on queues that are ordered by events, and with blocks that fault.

use fastrand::Rng;
use petrary::{Device, Error, Queue, Result, algorithms, block};
use test_support::device_test;

use super::support::{assert_same, generate};

#[device_test(except(wgpu))]
fn each_replay_starts_afresh(device: &Device, queue: &Queue) -> Result<()> {
    let len = 17_000;
    let mut x = device.zeros::<u32>(len)?;
    let mut odd = device.zeros::<u32>(len)?;
    let mut sequence = queue.sequence();
    let sum = algorithms::sum(&mut sequence, len, block!(|i| x[i]))?;
    let counts = algorithms::histogram(&mut sequence, len, 3, block!(|i| x[i] as usize))?;
    algorithms::sort(&mut sequence, &mut x)?;
    let count = algorithms::filter_into(&mut sequence, &x, &mut odd, block!(|i| x[i] % 2 == 1))?;
    algorithms::prefix_sum(&mut sequence, &mut x)?;
    for seed in 0..2 {
        let mut random = Rng::with_seed(seed);
        let mut values = generate(len, || random.u32(..1000));
        queue.write(&mut x, &values)?;
        sequence.replay()?;

        values.sort_unstable();
        assert_eq!(queue.read(&sum)?, [values.iter().sum::<u32>()]);
        let count_of = |bin| values.iter().filter(|&&value| value == bin).count();
        assert_eq!(queue.read(&counts)?, [0, 1, 2].map(count_of));
        let expected = Vec::from_iter(values.iter().copied().filter(|value| value % 2 == 1));
        assert_eq!(queue.read(&count)?, [expected.len()]);
        assert_same(&queue.read(&odd)?[..expected.len()], &expected);
        let sums = values.iter().scan(0, |sum, value| Some(std::mem::replace(sum, *sum + value)));
        assert_same(&queue.read(&x)?, &Vec::from_iter(sums));
    }
    Ok(())
}

#[device_test(only(cpu, cuda))]
fn launches_keep_their_order_without_tracked_buffers(device: &Device, queue: &Queue) -> Result<()> {
    let unordered = queue.ordered_by_events();
    let mut random = Rng::with_seed(1);
    let mut values = generate(40_000, || random.u16(..));
    let mut x = device.buffer(&values)?;
    let low = algorithms::filter(&unordered, &x, block!(|i| x[i] < 100))?;
    let expected = Vec::from_iter(values.iter().copied().filter(|&value| value < 100));
    unordered.finish()?;
    assert_same(&unordered.read(&low)?, &expected);
    algorithms::sort(&unordered, &mut x)?;
    unordered.finish()?;
    values.sort_unstable();
    assert_same(&queue.read(&x)?, &values);
    Ok(())
}

#[device_test(except(wgpu))]
fn a_blocks_fault_reaches_the_result(device: &Device, queue: &Queue) -> Result<()> {
    let long = device.zeros::<u32>(20_000)?;
    let short = device.zeros::<u32>(9000)?;
    let sum = algorithms::sum(queue, long.len(), block!(|i| short[i]))?;
    let kept = algorithms::filter(queue, &long, block!(|i| short[i] == 0));
    for outcome in [queue.read(&sum).map(drop), kept.map(drop)] {
        let is_here = matches!(&outcome, Err(Error::Fault { file, .. }) if file == file!());
        assert!(is_here, "{outcome:?}");
    }
    Ok(())
}

#[device_test(only(cpu, cuda))]
fn a_sequence_recovers_from_a_fault(device: &Device, queue: &Queue) -> Result<()> {
    let mut divisors = device.zeros::<u32>(20_000)?;
    let mut sequence = queue.sequence();
    let sum = algorithms::sum(&mut sequence, divisors.len(), block!(|i| 6 / divisors[i]))?;
    sequence.replay()?;
    assert!(matches!(queue.read(&sum), Err(Error::Fault { .. })));
    queue.write(&mut divisors, &[2; 20_000])?;
    sequence.replay()?;
    assert_eq!(queue.read(&sum)?, [60_000]);
    Ok(())
}
