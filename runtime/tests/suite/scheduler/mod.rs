//! The order of commands, their events, and their memory.

mod events;
#[cfg(unix)]
mod exit;
mod graphs;
mod isolated;
mod parts;
mod sequences;

use petrary::{Buffer, Device, Error, Queue, Result, Signal, block};
use test_support::{all_devices, assert_mentions, device_test, error_message, skip};

fn add(queue: &Queue, to: &mut Buffer<u32>, amount: u32) -> Result<petrary::Event> {
    queue.enqueue(to.len(), block!(|i| to[i] += amount))
}

#[device_test]
fn a_held_command_holds_back_only_those_that_share_its_bytes(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let all = device.zeros::<u32>(8)?;
    let mut other = device.zeros::<u32>(2)?;
    let gate = Signal::new();
    let held = add(&queue.after([gate.event()]), &mut all.slice(..4)?, 1)?;
    let overlapping = add(&device.queue()?, &mut all.slice(3..5)?, 10)?;
    add(queue, &mut other, 5)?.wait()?;
    // The other devices bind whole buffers, and so cannot order commands by byte range.
    if ["cpu", "cuda", "vulkan"].iter().any(|driver| device.id().starts_with(driver)) {
        add(queue, &mut all.slice(5..)?, 100)?.wait()?;
        add(queue, &mut all.slice(5..)?, 100u32.wrapping_neg())?.wait()?;
    }
    assert!(!held.is_done() && !overlapping.is_done());
    gate.complete();
    assert_eq!(queue.read(&all)?, [1, 1, 1, 11, 10, 0, 0, 0]);
    Ok(())
}

#[device_test]
fn readers_do_not_wait_for_each_other_and_a_writer_waits_for_all(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let mut shared = device.buffer(&[7u32])?;
    let gate = Signal::new();
    let [mut early, mut late] = [device.zeros::<u32>(1)?, device.zeros::<u32>(1)?];
    queue.after([gate.event()]).enqueue(1, block!(|i| late[i] = shared[i]))?;
    queue.enqueue(1, block!(|i| early[i] = shared[i]))?.wait()?;
    let overwritten = queue.fill(&mut shared, 9)?;
    assert!(!overwritten.is_done());
    gate.complete();
    assert_eq!([queue.read(&early)?, queue.read(&late)?, queue.read(&shared)?], [[7], [7], [9]]);
    Ok(())
}

#[device_test]
fn a_queue_ordered_by_events_ignores_what_commands_share(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let mut x = device.zeros::<u32>(1)?;
    let gate = Signal::new();
    let explicit = queue.ordered_by_events();
    let last = explicit.after([gate.event()]).enqueue(1, block!(|i| x[i] *= 10))?;
    let first = add(&explicit, &mut x, 1)?;
    add(&explicit.after([&first]), &mut x, 2)?.wait()?;
    assert!(!last.is_done());
    gate.complete();
    // An ordinary queue still follows them all.
    assert_eq!(queue.read(&x)?, [30]);
    Ok(())
}

/// Neither launch can end unless the other is running.
#[test]
fn independent_launches_run_at_once_on_the_processor() -> Result<()> {
    let device = Device::open("cpu")?;
    if device.limits().compute_units < 2 {
        skip("there is one core");
        return Ok(());
    }
    let text = "kernel void k(global int *flags, int own) {
        atomic_xchg(flags + own, 1);
        for (long round = 0; round < 20000000000L && !atomic_or(flags + 1 - own, 0); round++) {}
        flags[2 + own] = flags[1 - own];
    }";
    let kernel = test_support::kernel(&device, "", text)?;
    let flags = device.buffer(&[0; 4])?;
    let queue = device.queue()?;
    for own in 0..2 {
        // SAFETY: the kernel accesses only the four flags.
        unsafe { queue.ordered_by_events().launch(1, &kernel, &[&flags, &own]) }?;
    }
    assert_eq!(queue.read(&flags)?, [1; 4]);
    Ok(())
}

#[device_test]
fn a_buffer_moves_to_the_device_that_uses_it(device: &Device) -> Result<()> {
    let mut x = device.buffer(&[1u32, 2, 3])?;
    let mut expected = [1, 2, 3];
    for other in all_devices().iter().chain([&Device::open("cpu")?, device]) {
        add(&other.queue()?, &mut x.slice(1..)?, 10)?;
        for value in expected[1..].iter_mut() {
            *value += 10;
        }
    }
    assert_eq!(Device::open("cpu")?.queue()?.read(&x)?, expected);
    // A buffer's error moves with the buffer.
    Device::open("cpu")?.queue()?.enqueue(4, block!(|i| x[i] = 0))?;
    assert!(matches!(add(&device.queue()?, &mut x, 1)?.wait(), Err(Error::Fault { .. })));
    Ok(())
}

#[device_test(except(cpu))]
fn a_reader_on_another_device_holds_back_no_reader_and_every_writer(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let other = Device::open("cpu")?.queue()?;
    let gate = Signal::new();
    let mut shared = device.buffer(&[7u32])?;
    let mut late = device.zeros::<u32>(1)?;
    queue.after([gate.event()]).copy(&shared, &mut late)?;
    assert_eq!(other.read(&shared)?, [7]);
    // SAFETY: the values are a constant.
    assert!(!unsafe { other.ordered_by_events().start_write(&mut shared, &[9]) }?.is_done());
    gate.complete();
    assert_eq!([queue.read(&late)?, queue.read(&shared)?], [[7], [9]]);
    Ok(())
}

#[device_test]
fn a_cancelled_fill_on_another_device_leaves_the_values(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let mut x = Device::open("cpu")?.buffer(&[31u32, 41])?;
    let gate = Signal::new();
    queue.after([gate.event()]).fill(&mut x, 0)?;
    drop(gate);
    assert!(matches!(queue.read(&x), Err(Error::Cancelled { .. })));
    assert_eq!(device.queue()?.read(&x)?, [31, 41]);
    Ok(())
}

#[device_test]
fn fills_take_any_value_at_any_place(device: &Device, queue: &Queue) -> Result<()> {
    let bytes = device.zeros::<u8>(11)?;
    let triples = device.zeros::<[u16; 3]>(3000)?;
    queue.fill(&mut bytes.slice(1..10)?, 7)?;
    queue.fill(&mut bytes.slice(4..8)?, 9)?;
    queue.fill(&mut triples.slice(1..2999)?, [1, 2, 3])?;
    assert_eq!(queue.read(&bytes)?, [0, 7, 7, 7, 9, 9, 9, 9, 7, 7, 0]);
    assert!(queue.read(&triples)? == [&[[0; 3]][..], &[[1, 2, 3]; 2998], &[[0; 3]]].concat());
    Ok(())
}

#[device_test]
fn a_part_must_be_aligned_for_its_parameter(device: &Device, queue: &Queue) -> Result<()> {
    let kernel =
        test_support::kernel(device, "", "kernel void k(global float4 *x) { x[0] += 1; }")?;
    let x = device.zeros::<f32>(9)?;
    // SAFETY: each part holds a `float4`.
    let launch = |first| unsafe { queue.launch(1, &kernel, &[&x.slice(first..first + 4)?]) };
    assert_mentions(&error_message(launch(1)), &["`x`", "multiple of 16"]);
    launch(4)?;
    assert_eq!(queue.read(&x)?, [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0]);
    Ok(())
}
