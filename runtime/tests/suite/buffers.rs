//! Buffers, queues and events.

use std::thread;

use petrary::{Device, Error, Queue, Result, block};
use test_support::{assert_mentions, device_test, error_message};

#[device_test]
fn values_come_back_as_they_went(device: &Device, queue: &Queue) -> Result<()> {
    for len in [0, 1, 3, 4099, 3_000_001] {
        let values = Vec::from_iter((0..len).map(|index| (index % 251) as u8));
        let mut buffer = device.zeros::<u8>(len)?;
        assert!(queue.read(&buffer)? == vec![0; len]);
        queue.write(&mut buffer, &values)?;
        assert!(queue.read(&buffer)? == values && queue.read(&device.buffer(&values)?)? == values);
    }
    Ok(())
}

#[device_test]
fn bad_sizes_are_refused(device: &Device, queue: &Queue) -> Result<()> {
    assert!(matches!(device.zeros::<f64>(usize::MAX), Err(Error::OutOfMemory { .. })));
    let mut buffer = device.buffer(&[1, 2])?;
    assert_mentions(&error_message(queue.write(&mut buffer, &[5])), &["2 values"]);
    assert_mentions(&error_message(queue.read_into(&buffer, &mut [0; 3])), &["2 values"]);
    assert_mentions(&error_message(buffer.slice(1..3)), &["1..3", "2 values"]);
    assert_mentions(&error_message(buffer.cast::<[u8; 3]>()), &["8 bytes"]);
    assert_mentions(&error_message(queue.copy(&buffer.slice(..1)?, &mut buffer)), &["2 values"]);
    assert_mentions(&error_message(queue.copy(&buffer.slice(..)?, &mut buffer)), &["overlap"]);
    assert_eq!(queue.read(&buffer)?, [1, 2]);
    Ok(())
}

#[device_test]
fn a_dropped_buffer_lives_until_the_device_is_done(device: &Device, queue: &Queue) -> Result<()> {
    let mut sums = device.zeros::<u32>(1000)?;
    for round in 0..50 {
        let addends = device.buffer(&[round; 1000])?;
        queue.enqueue(1000, block!(|i| sums[i] += addends[i]))?;
    }
    assert_eq!(queue.read(&sums)?, [49 * 25; 1000]);
    Ok(())
}

#[device_test]
fn a_write_waits_for_the_launches_that_read(device: &Device, queue: &Queue) -> Result<()> {
    let mut input = device.buffer(&[1u32; 2000])?;
    let mut sums = device.zeros::<u32>(64)?;
    let event = queue.enqueue(
        64,
        block!(|i| for k in 0..input.len() {
            sums[i] += input[k]
        }),
    )?;
    queue.write(&mut input, &[9; 2000])?;
    assert!(event.is_done());
    assert_eq!(queue.read(&sums)?, [2000; 64]);
    Ok(())
}

#[device_test]
fn an_event_ends_by_polling_alone(device: &Device, queue: &Queue) -> Result<()> {
    let mut out = device.zeros::<u32>(1)?;
    let event = queue.enqueue(1, block!(|i| out[i] = 4))?;
    while !event.is_done() {
        thread::yield_now();
    }
    assert_eq!(queue.read(&out)?, [4]);
    event.wait()
}

#[device_test]
fn threads_share_a_device_with_more_launches_than_stay_in_flight(device: &Device) -> Result<()> {
    let count = |step: u32| {
        let queue = device.queue()?;
        let mut total = device.zeros::<u32>(1)?;
        (0..1500).try_for_each(|_| queue.enqueue(1, block!(|i| total[i] += step)).map(drop))?;
        queue.finish().and_then(|()| queue.read(&total))
    };
    let totals = thread::scope(|scope| {
        [1, 2, 3].map(|step| scope.spawn(move || count(step))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(totals.into_iter().collect::<Result<Vec<_>>>()?, [[1500], [3000], [4500]]);
    Ok(())
}

#[test]
fn dropped_buffers_do_not_pile_up_behind_a_busy_device() -> Result<()> {
    // The device is this test's own. On a shared one, another test's thread may be the one that
    // marks the event as done, a moment after the allocation has returned.
    let device = petrary::Device::open("cpu")?.restricted(|_| {});
    let queue = device.queue()?;
    let mut large = device.zeros::<u8>(257 << 20)?;
    let event = queue.enqueue(large.len() / 4096, block!(|i| large[4096 * i] = 1))?;
    drop(large);
    device.zeros::<u8>(3_456_789)?;
    assert!(event.is_done());
    Ok(())
}

#[device_test]
fn a_scratch_buffer_holds_what_is_written(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.scratch::<usize>(100)?;
    assert_eq!(queue.read(&x)?.len(), 100);
    queue.enqueue(100, petrary::block!(|i| x[i] = i))?;
    assert_eq!(queue.read(&x)?, Vec::from_iter(0..100));
    Ok(())
}
