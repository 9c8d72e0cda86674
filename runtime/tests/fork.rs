//! What a forked child can do with its parent's devices. Each test has a process of its own.

#![cfg(all(unix, feature = "cpu"))]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use petrary::{Buffer, Device, Error, Queue, Result, Signal, block};
use test_support::{assert_mentions, device_test, error_message, isolate, kernel, skip};

/// Runs `work` in a forked child. An alarm ends a child that hangs.
#[track_caller]
fn in_child(work: impl FnOnce() -> Result<()>) {
    // SAFETY: the child runs the work and ends, without returning into the test harness.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            let outcome = catch_unwind(AssertUnwindSafe(|| work().unwrap()));
            libc::_exit(outcome.is_err().into());
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        assert_eq!(status, 0, "the child failed; 14 is the alarm");
    }
}

fn add_one(queue: &Queue, x: &mut Buffer<u32>) -> Result<Vec<u32>> {
    queue.enqueue(x.len(), block!(|i| x[i] += 1))?;
    queue.read(x)
}

fn count_on(device: &Device) -> Result<()> {
    assert_eq!(add_one(&device.queue()?, &mut device.zeros(1 << 14)?)?, [1; 1 << 14]);
    Ok(())
}

#[test]
fn a_child_uses_cpu_while_another_thread_of_its_parent_does() -> Result<()> {
    isolate(&[], || {
        let device = Device::open("cpu")?;
        let is_over = AtomicBool::new(false);
        count_on(&device)?;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    count_on(&device).unwrap();
                }
            });
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                for _ in 0..20 {
                    in_child(|| count_on(&Device::open("cpu")?));
                }
            }));
            is_over.store(true, Relaxed);
            outcome.unwrap();
        });
        Ok(())
    })
}

#[test]
fn a_child_has_its_own_copy_of_what_its_parent_made_on_cpu() -> Result<()> {
    isolate(&[], || {
        let device = Device::open("cpu")?;
        let queue = device.queue()?;
        let next = kernel(
            &device,
            "-cl-std=CL2.0",
            "uint count; kernel void k(global uint *x) { *x = ++count; }",
        )?;
        let mut x = device.buffer(&[0u32, 5])?;
        let mut sequence = queue.sequence();
        // SAFETY: the kernel writes one value.
        unsafe { sequence.launch(1, &next, &[&x]) }?;
        sequence.replay()?.wait()?;
        let mut unread_zeros = device.zeros::<u32>(1 << 20)?;
        in_child(|| {
            sequence.replay()?;
            assert_eq!(add_one(&queue, &mut x)?, [3, 6]);
            assert!(add_one(&queue, &mut unread_zeros)?.iter().all(|&value| value == 1));
            in_child(|| add_one(&queue, &mut x).map(|values| assert_eq!(values, [4, 7])));
            Ok(())
        });
        assert_eq!(queue.read(&x)?, [1, 5]);
        Ok(())
    })
}

#[test]
fn work_that_was_under_way_fails_in_the_child_and_ends_in_the_parent() -> Result<()> {
    isolate(&[], || {
        let device = Device::open("cpu")?;
        let queue = device.queue()?;
        let go = Signal::new();
        let mut x = device.buffer(&[0u32])?;
        let held = queue.after([go.event()]).enqueue(1, block!(|i| x[i] = 7))?;
        in_child(|| {
            assert_mentions(&error_message(held.wait()), &["fork()"]);
            assert_mentions(&error_message(queue.read(&x)), &["fork()"]);
            count_on(&device)
        });
        go.complete();
        assert_eq!(queue.read(&x)?, [7]);
        Ok(())
    })
}

#[device_test(except(cpu))]
fn a_device_that_the_parent_has_used_gives_the_child_an_error(id: &str) -> Result<()> {
    isolate(&[("PETRARY_DEVICE", id)], || {
        let device = Device::open(id)?;
        let queue = device.queue()?;
        let mut x = Some(device.buffer(&[0u32])?);
        add_one(&queue, x.as_mut().unwrap())?;
        in_child(|| {
            let mut x = x.take().unwrap();
            let cpu = Device::open("cpu")?;
            let outcomes = [
                Device::open(device.id()).map(drop),
                device.zeros::<u32>(1).map(drop),
                add_one(&queue, &mut x).map(drop),
                queue.finish(),
                cpu.queue()?.read(&x).map(drop),
            ];
            for outcome in outcomes {
                let Err(Error::DeviceLost { message, .. }) = &outcome else {
                    panic!("{outcome:?}")
                };
                assert_mentions(message, &["fork()"]);
            }
            drop(x);
            count_on(&cpu)
        });
        assert_eq!(add_one(&queue, x.as_mut().unwrap())?, [2]);
        Ok(())
    })
}

#[test]
fn lavapipe_starts_again_in_a_child_whose_parent_has_only_opened_it() -> Result<()> {
    isolate(&[], || {
        match Device::open("vulkan") {
            Ok(device) if device.name().contains("llvmpipe") => in_child(|| count_on(&device)),
            _ => skip("the first Vulkan device is not lavapipe"),
        }
        Ok(())
    })
}

#[test]
fn a_child_has_its_own_copy_of_a_lent_slice() -> Result<()> {
    isolate(&[], || {
        let device = Device::open("cpu")?;
        let queue = device.queue()?;
        let mut values = [1u32; 4];
        device.scope(|scope| {
            let mut x = scope.lend_mut(&mut values)?;
            add_one(&queue, &mut x)?;
            in_child(|| {
                queue.view_mut(&mut x, |values| values[0] = 7)?;
                assert_eq!(add_one(&queue, &mut x)?, [8, 3, 3, 3]);
                Ok(())
            });
            Ok(())
        })?;
        assert_eq!(values, [2; 4]);
        Ok(())
    })
}
