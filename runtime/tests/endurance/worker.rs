//! One thread's random steps. A worker knows what each of its buffers must hold, and waits only
//! where a step says so.

use std::pin::pin;
use std::task::{Context, Waker};

use fastrand::Rng;
use petrary::cache::Warmup;
use petrary::{Buffer, Device, Event, Queue, Result, Signal, block};

use crate::failures;
use crate::kernels::{self, GROUP, KNOWN};

const BUFFERS: usize = 4;

type Step = fn(&mut Worker<'_>, &Queue) -> Result<()>;

/// The kinds of step, each with its relative frequency.
const STEPS: [(u32, Step); 14] = [
    (6, replace_buffer),
    (12, launch_block),
    (3, launch_children),
    (2, compile_block),
    (2, compile_source),
    (1, warm),
    (3, replay),
    (2, launch_after_signal),
    (4, fill),
    (3, copy),
    (6, check),
    (3, add_to_tally),
    (2, replace_queue),
    (10, |worker, queue| failures::cause_one(&mut worker.random, queue)),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kernels {
    Known,
    AlsoNew,
}

pub struct Worker<'a> {
    random: Rng,
    kernels: Kernels,
    devices: &'a [Device],
    /// A queue for each device.
    queues: Vec<Queue>,
    buffers: Vec<(Buffer<u32>, Vec<u32>)>,
    /// A counter that all workers add to.
    tally: Buffer<u32>,
    additions: u32,
}

impl<'a> Worker<'a> {
    pub fn new(
        devices: &'a [Device],
        kernels: Kernels,
        tally: &Buffer<u32>,
        seed: u64,
    ) -> Result<Self> {
        let mut random = Rng::with_seed(seed);
        let queues = devices.iter().map(Device::queue).collect::<Result<_>>()?;
        let buffers =
            (0..BUFFERS).map(|_| new_buffer(&mut random, devices)).collect::<Result<_>>()?;
        Ok(Self {
            random,
            kernels,
            devices,
            queues,
            buffers,
            tally: tally.slice(..)?,
            additions: 0,
        })
    }

    /// Takes random steps, and returns how much they added to the tally.
    pub fn run(mut self, steps: u32) -> Result<u32> {
        let choices =
            Vec::from_iter(STEPS.iter().flat_map(|&(weight, step)| (0..weight).map(move |_| step)));
        for _ in 0..steps {
            let queue = self.random.choice(&self.queues).unwrap().clone();
            self.random.choice(&choices).unwrap()(&mut self, &queue)?;
        }
        for (buffer, expected) in &self.buffers {
            assert_eq!(self.queues[0].read(buffer)?, *expected);
        }
        // `finish` returns the failures that were left unread, one at a time.
        for queue in &self.queues {
            while let Err(error) = queue.finish() {
                failures::assert_intended(&error);
            }
        }
        Ok(self.additions)
    }

    /// Picks some whole groups of a random buffer, and returns them with their expected values.
    fn part(&mut self) -> Result<(Buffer<u32>, &mut [u32])> {
        let (buffer, expected) = &mut self.buffers[self.random.usize(..BUFFERS)];
        let groups = buffer.len() / GROUP;
        let first = if self.random.bool() { 0 } else { self.random.usize(..groups) };
        let end = if self.random.bool() { groups } else { self.random.usize(first + 1..=groups) };
        Ok((buffer.slice(first * GROUP..end * GROUP)?, &mut expected[first * GROUP..end * GROUP]))
    }

    /// Has `start` add an amount to some part, and then waits, polls or just drops the event.
    fn add(
        &mut self,
        amount: u32,
        start: impl FnOnce(&mut Buffer<u32>) -> Result<Event>,
    ) -> Result<()> {
        let (mut part, expected) = self.part()?;
        for value in expected.iter_mut() {
            *value = value.wrapping_add(amount);
        }
        let event = start(&mut part)?;
        match self.random.u32(..8) {
            0 => event.wait()?,
            1 => pollster::block_on(event)?,
            2 => _ = pin!(event).poll(&mut Context::from_waker(Waker::noop())),
            _ => {}
        }
        Ok(())
    }

    /// Picks the amount to compile in. It is often [`KNOWN`], so threads compete for one kernel,
    /// and more often so on vendors' drivers, whose compilers are slow.
    fn compiled_in(&mut self, queue: &Queue) -> u32 {
        let odds = if queue.device().id() == "cpu" { 2 } else { 16 };
        if self.kernels == Kernels::AlsoNew && self.random.u32(..odds) == 0 {
            self.random.u32(..)
        } else {
            KNOWN
        }
    }
}

fn new_buffer(random: &mut Rng, devices: &[Device]) -> Result<(Buffer<u32>, Vec<u32>)> {
    // The longest buffer makes a launch take a variant.
    let device = random.choice(devices).unwrap();
    let len = if random.u32(..40) == 0 { 1 << 14 } else { GROUP << random.u32(..5) };
    let is_zero = random.bool();
    let values = Vec::from_iter((0..len).map(|_| if is_zero { 0 } else { random.u32(..) }));
    Ok((if is_zero { device.zeros(len)? } else { device.buffer(&values)? }, values))
}

fn replace_buffer(worker: &mut Worker<'_>, _: &Queue) -> Result<()> {
    let index = worker.random.usize(..BUFFERS);
    worker.buffers[index] = new_buffer(&mut worker.random, worker.devices)?;
    Ok(())
}

fn replace_queue(worker: &mut Worker<'_>, _: &Queue) -> Result<()> {
    let index = worker.random.usize(..worker.queues.len());
    let queue = worker.devices[index].queue()?;
    worker.queues[index] = if worker.random.bool() { queue.timed() } else { queue };
    Ok(())
}

fn launch_block(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let amount = worker.random.u32(..);
    worker.add(amount, |part| kernels::add(queue, part, amount))
}

fn launch_children(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let amount = worker.random.u32(..);
    worker.add(amount, |part| {
        kernels::add_in_children(&queue.with_room_for_children(4096), part, amount)
    })
}

fn compile_block(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let amount = worker.compiled_in(queue);
    worker.add(amount, |part| kernels::add_constant(queue, part, amount))
}

fn compile_source(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let amount = worker.compiled_in(queue);
    let kernel = queue.device().build(&kernels::source(amount))?.kernel("k")?;
    // SAFETY: there is a value for each work-item.
    worker.add(amount, move |part| unsafe { queue.launch(kernels::over(part), &kernel, &[part]) })
}

/// Starts a warm-up, and cancels it at once.
fn warm(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let source = kernels::source(worker.compiled_in(queue));
    drop(Warmup::new().device(queue.device()).source(source).threads(2).start());
    Ok(())
}

fn replay(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let first = worker.random.u32(..);
    let second = worker.random.u32(..);
    worker.add(first.wrapping_add(second), |part| {
        kernels::add_in_replays(queue, part, [first, second])
    })
}

fn launch_after_signal(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let amount = worker.random.u32(..);
    let signal = Signal::new();
    worker.add(amount, |part| {
        kernels::add(&queue.after([signal.event()]), part, amount).inspect(|_| signal.complete())
    })
}

fn fill(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let value = worker.random.u32(..);
    let is_from_host = worker.random.bool();
    let (mut part, expected) = worker.part()?;
    expected.fill(value);
    if is_from_host {
        queue.write(&mut part, expected)
    } else {
        queue.fill(&mut part, value).map(drop)
    }
}

fn copy(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let (part, expected) = worker.part()?;
    let mut copy = (queue.device().zeros(part.len())?, expected.to_vec());
    queue.copy(&part, &mut copy.0)?;
    worker.buffers[worker.random.usize(..BUFFERS)] = copy;
    Ok(())
}

fn check(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let (part, expected) = worker.part()?;
    assert_eq!(queue.read(&part)?, expected, "on {}", queue.device());
    Ok(())
}

fn add_to_tally(worker: &mut Worker<'_>, queue: &Queue) -> Result<()> {
    let tally = &mut worker.tally;
    worker.additions += 1;
    queue.enqueue(1, block!(|i| tally[i] += 1)).map(drop)
}
