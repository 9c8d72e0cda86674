//! Each value becomes the sum of those before it: first within its group, and then with the sum of
//! the groups before.

use petrary::{Buffer, Device, Queue, Range, block, group};

use crate::{Result, check};

const GROUP: usize = 128;

/// Nothing waits here: launches are ordered by the buffers that they use, which live until the
/// device is done with them.
fn scan(queue: &Queue, x: &mut Buffer<u32>) -> petrary::Result<()> {
    let mut totals = queue.device().zeros::<u32>(x.len().div_ceil(GROUP))?;
    let range = Range::from(x.len()).in_groups_of(GROUP);
    let within_groups = block!(|i| {
        let value = x[i];
        let before = group::prefix_sum(value);
        x[i] = before;
        if group::local_id()[0] == group::size()[0] - 1 {
            totals[i / GROUP] = before + value;
        }
    });
    queue.enqueue(range, within_groups)?;
    if totals.len() > 1 {
        scan(queue, &mut totals)?;
        queue.enqueue(x.len(), block!(|i| x[i] += totals[i / GROUP]))?;
    }
    Ok(())
}

pub fn run(device: &Device) -> Result<()> {
    let values = Vec::from_iter((0..20_000u32).map(|k| k * 7919 % 1000));

    let queue = device.queue()?;
    let mut x = device.buffer(&values)?;
    scan(&queue, &mut x)?;

    check(
        &queue.read(&x)?,
        values.iter().scan(0, |sum, value| Some(std::mem::replace(sum, *sum + value))),
    )
}
