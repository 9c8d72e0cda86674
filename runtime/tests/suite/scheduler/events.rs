//! Waiting, polling, awaiting, timing and cancelling.

use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use petrary::{Device, Error, Event, Queue, Result, Signal, block};
use test_support::{assert_mentions, device_test, error_message};

use super::add;

struct ChannelWaker(mpsc::Sender<()>);

impl Wake for ChannelWaker {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(());
    }
}

/// Calls `meanwhile` once the future is known to be pending, and then polls only when woken.
fn await_after(event: Event, meanwhile: impl FnOnce()) -> Result<()> {
    let (sender, woken) = mpsc::channel();
    let mut future = std::pin::pin!(event);
    let waker = Waker::from(Arc::new(ChannelWaker(sender)));
    assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    meanwhile();
    woken.recv_timeout(Duration::from_secs(120)).expect("the future is woken");
    let Poll::Ready(outcome) = future.poll(&mut Context::from_waker(&waker)) else {
        panic!("it was woken too soon")
    };
    outcome
}

#[device_test]
fn a_future_is_woken_with_no_thread_waiting(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.zeros::<u32>(4)?;
    let gate = Signal::new();
    add(&queue.after([gate.event()]), &mut x, 1)?;
    let events = (0..200).map(|_| add(queue, &mut x, 1)).collect::<Result<Vec<_>>>()?;
    await_after(events[199].clone(), || gate.complete())?;
    assert!(events.iter().all(Event::is_done));
    assert_eq!(queue.read(&x)?, [201; 4]);

    let gate = Signal::new();
    let faulty = queue.after([gate.event()]).enqueue(5, block!(|i| x[i] = 0))?;
    assert!(matches!(await_after(faulty, || gate.complete()), Err(Error::Fault { .. })));
    Ok(())
}

#[device_test]
fn polling_alone_gets_through_a_batch(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.zeros::<u32>(1)?;
    let last = (0..100).map(|_| add(queue, &mut x, 1)).last().expect("there are some")?;
    while !last.is_done() {
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(queue.read(&x)?, [100]);
    Ok(())
}

#[device_test]
fn times_follow_the_order_of_commands(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.zeros::<u32>(1 << 14)?;
    let timed = queue.timed();
    let before = Instant::now();
    let events = [add(&timed, &mut x, 1)?, timed.fill(&mut x, 3)?, add(&timed, &mut x, 1)?];
    let times = events.iter().map(Event::times).collect::<Result<Vec<_>>>()?;
    assert!(before <= times[0].started && !times[0].duration().is_zero(), "{times:?}");
    assert!(times.windows(2).all(|pair| pair[0].ended <= pair[1].started), "{times:?}");
    assert_mentions(&error_message(add(queue, &mut x, 1)?.times()), &["timed"]);
    Ok(())
}

#[device_test]
fn a_dropped_signal_cancels_what_depends_on_it_and_nothing_else(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let [mut x, mut y, mut apart] = [1u32, 2, 3].map(|value| device.buffer(&[value]).unwrap());
    let gate = Signal::new();
    add(&queue.after([gate.event()]), &mut x, 10)?;
    let dependent = queue.copy(&x, &mut y)?;
    add(queue, &mut apart, 10)?;
    drop(gate);
    assert!(matches!(dependent.wait(), Err(Error::Cancelled { .. })));
    assert!(matches!(queue.read(&y), Err(Error::Cancelled { .. })));
    assert_eq!([queue.read(&y)?, queue.read(&apart)?], [[2], [13]]);
    Ok(())
}

#[device_test]
fn reads_and_writes_can_wait_their_turn(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.zeros::<u32>(2)?;
    let gate = Signal::new();
    let mut found = [0; 2];
    // SAFETY: both slices outlive the wait.
    let read = unsafe {
        queue.after([gate.event()]).start_write(&mut x, &[4, 5])?;
        add(queue, &mut x, 1)?;
        queue.start_read(&x, &mut found)?
    };
    let marker = queue.after([&read]).marker()?;
    assert!(!marker.is_done());
    gate.complete();
    marker.wait()?;
    assert_eq!(found, [5, 6]);
    Ok(())
}

#[test]
fn more_commands_than_are_kept_in_flight_can_wait_for_a_signal() -> Result<()> {
    let device = petrary::Device::open("cpu")?;
    let queue = device.queue()?;
    let mut x = device.zeros::<u32>(1)?;
    let gate = Signal::new();
    add(&queue.after([gate.event()]), &mut x, 1)?;
    (0..10_000).try_for_each(|_| add(&queue, &mut x, 1).map(drop))?;
    gate.complete();
    assert_eq!(queue.read(&x)?, [10_001]);
    Ok(())
}

/// A waker that reports its call, and then panics.
struct Panicking(mpsc::Sender<()>);

impl Wake for Panicking {
    fn wake(self: Arc<Self>) {
        self.0.send(()).unwrap();
        panic!("this waker panics on purpose");
    }
}

#[device_test]
fn a_waker_that_panics_keeps_no_other_task_asleep(device: &Device, queue: &Queue) -> Result<()> {
    let mut x = device.zeros::<u32>(1)?;
    let (tell, woken) = mpsc::channel();
    for _ in 0..2 {
        let gate = Signal::new();
        let mut event = add(&queue.after([gate.event()]), &mut x, 1)?;
        for _ in 0..2 {
            let waker = Arc::new(Panicking(tell.clone())).into();
            assert!(
                std::pin::Pin::new(&mut event).poll(&mut Context::from_waker(&waker)).is_pending()
            );
        }
        gate.complete();
        assert_eq!(woken.iter().take(2).count(), 2);
    }
    assert_eq!(queue.read(&x)?, [2]);
    Ok(())
}
