//! Recording and replaying sequences.

use petrary::{Device, Error, Named, Queue, Range, Result, block};
use test_support::{assert_mentions, device_test, error_message, kernel};

use super::add;

#[device_test]
fn replays_in_flight_keep_the_values_that_they_were_started_with(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let mut x = device.zeros::<u32>(5)?;
    let mut y = device.zeros::<u32>(5)?;
    let mut model = [0u32; 2];
    let mut sequence = queue.sequence();
    let mut salts = [1u32; 40];
    let mut steps = Vec::new();
    for salt in salts {
        steps
            .push(sequence.enqueue(5, block!(|i| x[i] = x[i].wrapping_mul(3).wrapping_add(salt)))?);
        sequence.enqueue(5, block!(|i| y[i] = y[i].wrapping_mul(5) ^ x[i]))?;
    }
    for round in 0..12 {
        if round % 3 != 0 {
            salts[round * 3] = round as u32 * 1000;
            sequence.set(steps[round * 3], "salt", &salts[round * 3])?;
        }
        sequence.replay()?;
        for salt in salts {
            model[0] = model[0].wrapping_mul(3).wrapping_add(salt);
            model[1] = model[1].wrapping_mul(5) ^ model[0];
        }
        add(queue, &mut x, 7)?;
        model[0] = model[0].wrapping_add(7);
    }
    let mut other = queue.sequence();
    let salt = 0u32;
    other.enqueue(5, block!(|i| x[i] = salt))?;
    assert!(other.set(steps[0], "salt", &salt).is_err());
    drop(sequence);
    assert_eq!([queue.read(&x)?, queue.read(&y)?], model.map(|value| [value; 5]));
    Ok(())
}

#[device_test]
fn independent_steps_are_joined_by_the_next(device: &Device, queue: &Queue) -> Result<()> {
    let all = device.zeros::<u32>(3)?;
    let mut sum = device.zeros::<u32>(1)?;
    let mut sequence = queue.sequence();
    for index in 0..3 {
        let mut part = all.slice(index..=index)?;
        sequence.enqueue(1, block!(|i| part[i] += index as u32 + 1))?;
    }
    sequence.enqueue(1, block!(|i| sum[i] = sum[i] * 100 + all[0] + all[1] + all[2]))?;
    sequence.replay()?;
    sequence.replay()?;
    assert_eq!(queue.read(&sum)?, [612]);
    Ok(())
}

#[device_test]
fn buffers_can_change_and_move_between_replays(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(global uint *x, uint amount) {
        size_t i = get_global_id(0);
        enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ x[i] += amount; });
    }";
    let parent = kernel(device, "-cl-std=CL2.0", text)?;
    let mut sequence = queue.sequence();
    let mut x = device.buffer(&[1u32; 3])?;
    let other = device.buffer(&[100u32; 3])?;
    let doubling = sequence.enqueue(Range::from(3).in_groups_of(2), block!(|i| x[i] *= 2))?;
    // SAFETY: `x` has a value for each work-item.
    unsafe { sequence.launch(3, &parent, &[&x, &Named("amount", &1u32)]) }?;
    sequence.replay()?;
    add(&Device::open("cpu")?.queue()?, &mut x, 10)?;
    sequence.replay()?;
    sequence.set(doubling, "x", &other)?;
    sequence.replay()?;
    assert_eq!([queue.read(&x)?, queue.read(&other)?], [[28; 3], [200; 3]]);
    assert_mentions(&error_message(sequence.set(doubling, "y", &1)), &["`y`", "`x`"]);
    assert_mentions(&error_message(sequence.set(doubling, "x", &1)), &["`x`", "a value"]);
    sequence.replay()?.wait()
}

#[device_test]
fn a_fault_belongs_to_its_replay_and_its_line(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.zeros::<u32>(2)?;
    let mut sequence = queue.sequence();
    let at = 0usize;
    sequence.enqueue(1, block!(|i| x[i] += 1))?;
    let step = sequence.enqueue(1, block!(|i| x[i + at] += 1))?;
    let line_of_step = line!() - 1;
    let sound = sequence.replay()?;
    sequence.set(step, "at", &9usize)?;
    let faulty = sequence.replay()?;
    assert!(matches!(faulty.wait(), Err(Error::Fault { line, .. }) if line == line_of_step));
    assert!(sound.wait().is_ok() && queue.read(&x).is_err());
    sequence.set(step, "at", &1usize)?;
    sequence.replay()?.wait()?;
    assert_eq!(queue.read(&x)?, [4, 1]);
    queue.sequence().replay()?.wait()
}

/// Drivers submit each kernel with a loop on its own, and batch the kernels between those.
#[device_test]
fn steps_with_loops_keep_their_order_and_take_new_values(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let mut x = device.zeros::<u32>(4)?;
    let rounds = 2u32;
    let mut sequence = queue.sequence();
    let mut steps = Vec::new();
    for _ in 0..3 {
        steps.push(sequence.enqueue(
            4,
            block!(|i| for _ in 0..rounds {
                x[i] += 1
            }),
        )?);
        sequence.enqueue(4, block!(|i| x[i] *= 2))?;
    }
    sequence.replay()?;
    assert_eq!(queue.read(&x)?, [28; 4]);
    sequence.set(steps[1], "rounds", &0u32)?;
    sequence.replay()?;
    assert_eq!(queue.read(&x)?, [244; 4]);
    Ok(())
}
