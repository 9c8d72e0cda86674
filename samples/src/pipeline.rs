//! One device makes batches of samples, and another counts them into a histogram.
//!
//! A buffer moves by itself to the device whose queue uses it, and no event is written by hand.
//! Each batch has a buffer of its own, so the first device can make the next while the second
//! counts.

use petrary::{Device, atomic, block, device};

use crate::{Result, check};

const BATCHES: usize = 4;
const BATCH: usize = 10_000;

/// Returns the number of heads in 32 tosses of a coin.
#[device]
fn sample(seed: usize) -> u32 {
    let bits = (seed as u32).wrapping_mul(0x9e37_79b9);
    (bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b).count_ones()
}

pub fn run(maker: &Device, counter: &Device) -> Result<()> {
    let making = maker.queue()?;
    let counting = counter.queue()?;
    let mut histogram = counter.zeros::<u32>(33)?;
    for first in (0..BATCHES).map(|batch| batch * BATCH) {
        let mut samples = maker.zeros::<u32>(BATCH)?;
        making.enqueue(BATCH, block!(|i| samples[i] = sample(first + i)))?;
        counting.enqueue(
            BATCH,
            block!(|i| _ = atomic::fetch_add(&mut histogram[samples[i] as usize], 1)),
        )?;
    }

    let mut expected = [0; 33];
    for seed in 0..BATCHES * BATCH {
        expected[sample(seed) as usize] += 1;
    }
    check(&counting.read(&histogram)?, expected)
}
