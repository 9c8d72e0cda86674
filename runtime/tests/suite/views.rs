//! Views of a buffer's values, and the commands around them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use petrary::{Device, Error, Plain, Queue, Result, Signal, block};
use test_support::{assert_mentions, device_test, error_message};

#[device_test]
fn views_take_their_turn_among_commands(device: &Device, queue: &Queue) -> Result<()> {
    for len in [0, 1, 1000, 300_001] {
        let mut x = device.zeros::<u32>(len)?;
        let mut earlier = device.zeros::<u32>(len)?;
        queue.enqueue(len, block!(|i| x[i] += i as u32))?;
        queue.copy(&x, &mut earlier)?;
        queue.view_mut(&mut x, |values| {
            for value in values {
                *value *= 2;
            }
        })?;
        queue.enqueue(len, block!(|i| x[i] += earlier[i]))?;
        let expected = Vec::from_iter((0..len as u32).map(|i| 3 * i));
        assert!(queue.view(&x, |values| values == expected)?);
    }
    Ok(())
}

#[device_test]
fn a_view_of_a_part_leaves_the_rest_alone(device: &Device, queue: &Queue) -> Result<()> {
    let all = device.buffer(&[1u8, 2, 3, 4, 5, 6, 7])?;
    queue.view_mut(&mut all.slice(1..6)?, |part| part.reverse())?;
    assert_eq!(queue.view(&all.slice(3..)?, <[u8]>::to_vec)?, [4, 3, 2, 7]);
    assert_eq!(queue.read(&all)?, [1, 6, 5, 4, 3, 2, 7]);
    Ok(())
}

#[device_test]
fn values_are_aligned_even_beyond_the_devices_alignment(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    #[derive(Clone, Copy, Plain)]
    #[repr(C, align(8192))]
    struct Pages([u32; 2048]);

    let mut pages = device.zeros::<Pages>(2)?;
    queue.view_mut(&mut pages, |pages| {
        assert!(pages.as_ptr().is_aligned());
        pages[1].0[5] = 7;
    })?;
    assert_eq!(
        queue.view(&pages, |pages| (pages.as_ptr().is_aligned(), pages[1].0[5]))?,
        (true, 7)
    );
    Ok(())
}

#[device_test]
fn a_failure_is_returned_once_in_place_of_the_view(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.buffer(&[4u32])?;
    let never = Signal::new();
    queue.after([never.event()]).fill(&mut x, 0)?;
    drop(never);
    let failed = queue.view(&x, |_| panic!("the values are not valid"));
    assert!(matches!(failed, Err(Error::Cancelled { .. })));
    assert_eq!(queue.view(&x, |values| values[0])?, 4);
    Ok(())
}

#[device_test]
fn a_panic_ends_the_view_and_keeps_its_changes(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.buffer(&[1u32, 2])?;
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        queue.view_mut(&mut x, |values| {
            values[0] = 5;
            panic!("on purpose");
        })
    }));
    assert!(outcome.is_err());
    assert_eq!(queue.read(&x)?, [5, 2]);
    Ok(())
}

#[device_test]
fn the_viewing_thread_can_use_other_buffers_alone(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.buffer(&[1u32, 2])?;
    let mut alias = x.slice(..)?;
    let mut other = device.zeros::<u32>(2)?;
    queue.view(&x, |values| {
        for message in [
            error_message(queue.write(&mut alias, &[0, 0])),
            error_message(queue.view_mut(&mut alias, |_| ())),
            error_message(queue.ordered_by_events().fill(&mut alias, 0)),
        ] {
            assert_mentions(&message, &["this thread is viewing"]);
        }
        queue.view_mut(&mut other, |other| other.copy_from_slice(values))?;
        queue.enqueue(2, block!(|i| other[i] *= 2))?;
        queue.finish()
    })??;
    assert_eq!([queue.read(&alias)?, queue.read(&other)?], [[1, 2], [2, 4]]);
    Ok(())
}

#[device_test]
fn other_threads_commands_wait_for_the_view(device: &Device, queue: &Queue) -> Result<()> {
    let cpu = Device::open("cpu")?.queue()?;
    for other in [queue.clone(), queue.ordered_by_events(), cpu.ordered_by_events(), cpu] {
        let mut x = device.buffer(&[1u32; 8])?;
        let mut alias = x.slice(..)?;
        let mut copy = other.device().zeros::<u32>(8)?;
        // Each command would end at once if it did not wait.
        let from_another_thread = |start: &mut (dyn FnMut() -> Result<petrary::Event> + Send)| {
            let event = thread::scope(|scope| scope.spawn(start).join().unwrap())?;
            other.read(&other.device().zeros::<u32>(1)?)?;
            assert!(!event.is_done());
            Ok::<_, Error>(event)
        };
        let read = queue.view_mut(&mut x, |values| {
            let read = from_another_thread(&mut || other.copy(&alias, &mut copy));
            values.fill(2);
            read
        })??;
        read.wait()?;
        assert_eq!(other.read(&copy)?, [2; 8]);

        let write = queue.view(&x, |values| {
            let write = from_another_thread(&mut || other.fill(&mut alias, 3));
            assert_eq!(values, [2; 8]);
            write
        })??;
        write.wait()?;
        assert_eq!(queue.read(&x)?, [3; 8]);
    }
    Ok(())
}

#[device_test]
fn threads_that_view_and_launch_lose_no_update(device: &Device, queue: &Queue) -> Result<()> {
    let x = device.zeros::<u32>(64)?;
    let count = || {
        let mut x = x.slice(..)?;
        for _ in 0..50 {
            queue.enqueue(64, block!(|i| x[i] += 1))?;
            queue.view_mut(&mut x, |values| values.fill(values[0] + 1))?;
            assert!(queue.view(&x, |values| values == [values[0]; 64])?);
        }
        Ok::<_, Error>(())
    };
    thread::scope(|scope| {
        let threads = [(); 3].map(|()| scope.spawn(count));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!(queue.read(&x)?, [300; 64]);
    Ok(())
}
