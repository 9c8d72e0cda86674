//! Slices that are lent to a device, and all that may outlive their scope.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;

use petrary::{Device, Error, Queue, Result, Signal, block};
use test_support::{all_devices, assert_mentions, device_test, error_message};

#[device_test]
fn kernels_read_and_write_lent_slices(device: &Device, queue: &Queue) -> Result<()> {
    for len in [0, 1, 1000, 300_001] {
        let input = Vec::from_iter(0..len as u32);
        let mut output = vec![5; len + 2];
        device.scope(|scope| {
            let x = scope.lend(&input)?;
            let mut y = scope.lend_mut(&mut output[1..=len])?;
            queue.enqueue(len, block!(|i| y[i] += 2 * x[i]))
        })?;
        assert!(output[1..=len].iter().copied().eq(input.iter().map(|x| 2 * x + 5)));
        assert_eq!([output[0], output[len + 1]], [5, 5]);
    }
    Ok(())
}

#[device_test]
fn bytes_are_lent_at_any_address(device: &Device, queue: &Queue) -> Result<()> {
    for start in 0..8 {
        let mut bytes = [1u8; 24];
        let is_aligned = bytes[start..].as_ptr().cast::<u32>().is_aligned();
        device.scope(|scope| {
            let mut x = scope.lend_mut(&mut bytes[start..start + 11])?;
            assert_eq!(x.slice(..8)?.cast::<u32>().is_ok(), is_aligned);
            queue.fill(&mut x.slice(..8)?, 7)?;
            queue.enqueue(11, block!(|i| x[i] += 1))
        })?;
        assert_eq!(
            bytes[..],
            [&vec![1; start][..], &[8; 8], &[2; 3], &vec![1; 13 - start]].concat()
        );
    }
    Ok(())
}

#[device_test]
fn a_slice_for_reading_is_never_written(device: &Device, queue: &Queue) -> Result<()> {
    static VALUES: [u32; 3] = [1, 2, 3];
    device.scope(|scope| {
        let x = scope.lend(&VALUES)?;
        let mut alias = x.slice(..)?;
        let mut sequence = queue.sequence();
        sequence.enqueue(3, block!(|i| alias[i] = 0))?;
        for message in [
            error_message(queue.enqueue(3, block!(|i| alias[i] = 0))),
            error_message(sequence.replay()),
            error_message(queue.fill(&mut alias, 0)),
            error_message(queue.write(&mut alias, &[0; 3])),
            error_message(queue.copy(&device.zeros(3)?, &mut alias)),
            error_message(queue.view_mut(&mut alias, |values| values.fill(0))),
        ] {
            assert_mentions(&message, &["lent for reading", "lend_mut"]);
        }
        assert_eq!(queue.read(&x)?, [1, 2, 3]);
        Ok(())
    })
}

#[petrary::device]
fn add_in_child(x: &[u32], y: &mut [u32]) {
    petrary::enqueue(x.len(), |i| y[i] += x[i]);
}

#[device_test]
fn children_read_a_slice_that_is_lent_for_reading(device: &Device, queue: &Queue) -> Result<()> {
    let mut sums = [10u32, 20];
    device.scope(|scope| {
        let x = scope.lend(&[1u32, 2])?;
        let mut y = scope.lend_mut(&mut sums)?;
        queue.enqueue(1, block!(|| add_in_child(&x, &mut y)))
    })?;
    assert_eq!(sums, [11, 22]);
    Ok(())
}

#[device_test]
fn what_escapes_the_scope_cannot_reach_the_slice(device: &Device, queue: &Queue) -> Result<()> {
    let mut values = [1u32; 4];
    let (mut x, mut sequence, event) = device.scope(|scope| {
        let mut x = scope.lend_mut(&mut values)?;
        std::mem::forget(x.slice(..)?);
        let mut sequence = queue.sequence();
        sequence.enqueue(4, block!(|i| x[i] += 1))?;
        let event = sequence.replay()?;
        Ok((x, sequence, event))
    })?;
    assert!(event.is_done());
    for message in [
        error_message(sequence.replay()),
        error_message(queue.ordered_by_events().enqueue(4, block!(|i| x[i] = 0))),
        error_message(queue.read(&x)),
        error_message(queue.view(&x.cast::<u8>()?, |_| ())),
        error_message(Device::open("cpu")?.queue()?.fill(&mut x, 0)),
    ] {
        assert_mentions(&message, &["scope has ended"]);
    }
    assert_eq!(values, [2; 4]);
    Ok(())
}

#[device_test]
fn a_command_that_is_ordered_after_the_scope_is_cancelled(device: &Device) -> Result<()> {
    let queue = device.queue()?.ordered_by_events_across_devices();
    let go = Signal::new();
    let mut values = [1u32; 4];
    let held = device
        .scope(|scope| queue.after([go.event()]).fill(&mut scope.lend_mut(&mut values)?, 9))?;
    go.complete();
    assert_mentions(&error_message(held.wait()), &["scope has ended"]);
    assert_eq!(values, [1; 4]);
    Ok(())
}

#[device_test]
fn a_scope_waits_for_readers_and_writers_even_after_a_panic(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let input = [3u32; 100];
    let mut output = [0u32; 100];
    let mut copy = device.zeros::<u32>(100)?;
    let mut events = Vec::new();
    let go = Signal::new();
    let held = queue.ordered_by_events().after([go.event()]);
    let (sender, unwinding) = mpsc::channel::<()>();
    let signaller = thread::spawn(move || {
        _ = unwinding.recv();
        go.complete();
    });
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        device.scope(|scope| -> Result<()> {
            let _dropped_by_the_panic = sender;
            events.push(held.copy(&scope.lend(&input)?, &mut copy)?);
            events.push(held.fill(&mut scope.lend_mut(&mut output)?, 8)?);
            panic!("on purpose");
        })
    }));
    assert_eq!(output, [8; 100]);
    assert!(outcome.is_err() && events.len() == 2 && events.iter().all(|event| event.is_done()));
    assert_eq!(queue.read(&copy)?, input);
    signaller.join().unwrap();
    Ok(())
}

#[device_test]
fn a_scope_returns_the_failure_of_a_writer(device: &Device, queue: &Queue) -> Result<()> {
    let mut values = [0u32; 4];
    let faulted = device.scope(|scope| {
        let mut x = scope.lend_mut(&mut values)?;
        queue.enqueue(5, block!(|i| x[i] = 1))
    });
    assert!(matches!(faulted, Err(Error::Fault { .. })));

    let mut values = [2u32; 4];
    let cancelled = device.scope(|scope| {
        let never = Signal::new();
        queue.after([never.event()]).fill(&mut scope.lend_mut(&mut values)?, 3)
    });
    assert!(matches!(cancelled, Err(Error::Cancelled { .. })));
    assert_eq!(values, [2; 4]);
    Ok(())
}

#[device_test]
fn another_thread_is_either_waited_for_or_refused(device: &Device, queue: &Queue) -> Result<()> {
    for _ in 0..20 {
        let mut counts = [0u32; 64];
        let queue = queue.clone();
        let (sender, has_started) = mpsc::channel();
        let counter = device.scope(|scope| {
            let mut x = scope.lend_mut(&mut counts)?;
            let counter = thread::spawn(move || {
                let mut launches = 0;
                while launches < 200 && queue.enqueue(64, block!(|i| x[i] += 1)).is_ok() {
                    launches += 1;
                    _ = sender.send(());
                }
                launches
            });
            has_started.recv().unwrap();
            Ok(counter)
        })?;
        let at_the_end = counts;
        assert_eq!(at_the_end, [counter.join().unwrap(); 64]);
    }
    Ok(())
}

#[device_test]
fn a_lent_slice_moves_between_devices(device: &Device) -> Result<()> {
    let cpu = Device::open("cpu")?;
    let all = all_devices();
    let visited = Vec::from_iter(all.iter().chain([&cpu, device, &cpu, device]));
    let mut counts = [0u32; 100];
    device.scope(|scope| {
        let ones = scope.lend(&[1u32; 100])?;
        let mut x = scope.lend_mut(&mut counts)?;
        for other in &visited {
            other.queue()?.enqueue(100, block!(|i| x[i] += ones[i]))?;
        }
        Ok(())
    })?;
    assert_eq!(counts, [visited.len() as u32; 100]);
    Ok(())
}
