//! Blocks that capture a `Vec`, an array or a slice of buffers.

use petrary::{Buffer, Device, Queue, Result, Signal, block};
use test_support::device_test;

fn columns(device: &Device, count: u32) -> Result<Vec<Buffer<u32>>> {
    (0..count).map(|column| device.buffer(&[column, 10 * column])).collect()
}

#[device_test]
fn only_the_buffers_that_the_host_picks_are_captured(device: &Device, queue: &Queue) -> Result<()> {
    // No device takes this many buffers in one launch.
    let mut columns = columns(device, 600)?;
    for source in [7, 599] {
        queue.enqueue(2, block!(|i| columns[0][i] += columns[source][i].pow(2) + columns[1][i]))?;
    }
    let squares = 7 * 7 + 599 * 599;
    assert_eq!(queue.read(&columns[0])?, [squares + 2, 100 * squares + 20]);
    Ok(())
}

#[device_test]
fn a_work_item_picks_among_all_buffers(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<u32>(2)?;
    for count in [2, 3] {
        let mut columns = columns(device, count)?;
        let signal = Signal::new();
        queue.after([signal.event()]).enqueue(2, block!(|i| columns[i][i] += 100))?;
        let all = &columns[..];
        let block = block!(|i| out[i] = all.iter().map(|column| column[i]).sum::<u32>());
        device.queue()?.enqueue(2, block)?;
        signal.complete();
        let sum = count * (count - 1) / 2;
        assert_eq!(queue.read(&out)?, [100 + sum, 100 + 10 * sum]);
    }
    let [x, y] = [device.buffer(&[1u32, 2])?, device.buffer(&[3u32])?];
    let both = [&x, &y];
    queue.enqueue(2, block!(|i| out[i] = both[i].len() as u32 * both[i][0]))?;
    assert_eq!(queue.read(&out)?, [2, 3]);
    Ok(())
}
