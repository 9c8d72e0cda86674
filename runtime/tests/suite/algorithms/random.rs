//! Random numbers.

use petrary::algorithms::{self, Random};
use petrary::{Device, Queue, Result, block};
use test_support::device_test;

use super::support::{assert_same, generate};

/// Returns what a fill should hold.
fn on_host<T>(len: usize, seed: u64, draw: fn(&mut Random) -> T) -> Vec<T> {
    let stream = |stream| {
        let mut random = Random::new(seed, stream);
        generate(4, || draw(&mut random))
    };
    (0..).flat_map(stream).take(len).collect()
}

#[device_test]
fn a_device_draws_the_hosts_numbers(device: &Device, queue: &Queue) -> Result<()> {
    for len in [0, 1, 1003] {
        let mut floats = device.zeros::<f32>(len)?;
        algorithms::fill_uniform(queue, &mut floats, 7)?;
        assert_same(&queue.read(&floats)?, &on_host(len, 7, Random::next_f32));
        let mut longs = device.zeros::<u64>(len)?;
        algorithms::fill_uniform(queue, &mut longs, u64::MAX)?;
        assert_same(&queue.read(&longs)?, &on_host(len, u64::MAX, Random::next_u64));
    }
    let mut dice = device.zeros::<u32>(50)?;
    queue.enqueue(50, block!(|i| dice[i] = Random::new(1, i as u64).below(6)))?;
    assert_same(&queue.read(&dice)?, &Vec::from_iter((0..50).map(|i| Random::new(1, i).below(6))));
    Ok(())
}

#[device_test]
fn normal_numbers_have_their_moments(device: &Device, queue: &Queue) -> Result<()> {
    let len = 20_001;
    let mut x = device.zeros::<f32>(len)?;
    algorithms::fill_normal(queue, &mut x, 3)?;
    let values = queue.read(&x)?;
    // Each bound is four standard errors.
    for (power, expected, variance) in
        [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)]
    {
        let mean = values.iter().map(|&x| f64::from(x).powi(power)).sum::<f64>() / len as f64;
        assert!((mean - expected).abs() < 4.0 * (variance / len as f64).sqrt(), "{power}: {mean}");
    }
    Ok(())
}

#[test]
fn the_generator_is_philox() {
    // Philox4x32-10's published result for a key and a counter of zero.
    let mut random = Random::new(0, 0);
    assert_eq!(generate(4, || random.next_u32()), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
}

#[test]
fn uniform_numbers_fill_their_range_evenly() {
    let mut random = Random::new(5, 9);
    let mut counts = [[0; 6]; 3];
    for _ in 0..60_000 {
        counts[0][random.below(6) as usize] += 1;
        counts[1][(6.0 * f64::from(random.next_f32())) as usize] += 1;
        counts[2][(6.0 * random.next_f64()) as usize] += 1;
    }
    assert!(counts.as_flattened().iter().all(|count| (9600..10_400).contains(count)), "{counts:?}");
    assert_eq!(random.below(0), 0);
}
