//! Histograms.

use petrary::{Device, Queue, Result, algorithms, block};
use test_support::device_test;

use super::support::{assert_same, cases, generate};

#[device_test(also(cuda_variants))]
pub fn values_beyond_the_bins_are_not_counted(device: &Device, queue: &Queue) -> Result<()> {
    for (index, (len, mut random)) in cases(device).into_iter().enumerate() {
        for bins in [[256, 0, 1, 1024][index % 4], [3000, 70_000][index % 2]] {
            let values = generate(len, || random.u32(..bins + bins / 2 + 2));
            let x = device.buffer(&values)?;
            let counts =
                algorithms::histogram(queue, len, bins as usize, block!(|i| x[i] as usize))?;
            let mut expected = vec![0; bins as usize];
            for value in values.into_iter().filter(|&value| value < bins) {
                expected[value as usize] += 1;
            }
            assert_same(&queue.read(&counts)?, &expected);
        }
    }
    Ok(())
}
