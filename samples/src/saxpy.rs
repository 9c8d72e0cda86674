//! `y = a * x + y`: the smallest block.

use petrary::{Device, block};

use crate::{Result, check};

pub fn run(device: &Device) -> Result<()> {
    let a = 2.5;
    let xs = Vec::from_iter((0..100_000).map(|k| k as f32 / 7.0));

    let queue = device.queue()?;
    let x = device.buffer(&xs)?;
    let mut y = device.buffer(&vec![1.0; xs.len()])?;
    // The block captures `a` by copy, and borrows `x` and `y`. The read below waits for it.
    queue.enqueue(x.len(), block!(|i| y[i] += a * x[i]))?;

    check(&queue.read(&y)?, xs.iter().map(|x| 1.0 + a * x))
}
