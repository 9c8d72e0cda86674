//! The sum of a buffer. Each group adds its part up in shared memory, and adds that to the total
//! with an atomic.

use petrary::{Device, Range, atomic, block, group};

use crate::{Result, check};

const GROUP: usize = 128;

pub fn run(device: &Device) -> Result<()> {
    let values = Vec::from_iter((0..100_000u32).map(|k| k * 7919 % 1000));

    let queue = device.queue()?;
    let x = device.buffer(&values)?;
    let mut total = device.zeros::<u32>(1)?;
    // `group::sum(x[i])` does what this tree does.
    let block = block!(|i| {
        // Shared memory starts as zeros, so the last group may be short.
        let mut sums = group::shared::<[u32; GROUP]>();
        let [me, ..] = group::local_id();
        sums[me] = x[i];
        let mut half = GROUP / 2;
        while half > 0 {
            group::barrier();
            if me < half {
                sums[me] += sums[me + half];
            }
            half /= 2;
        }
        if me == 0 {
            atomic::fetch_add(&mut total[0], sums[0]);
        }
    });
    queue.enqueue(Range::from(x.len()).in_groups_of(GROUP), block)?;

    check(&queue.read(&total)?, [values.iter().sum()])
}
