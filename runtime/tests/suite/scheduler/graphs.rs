//! Random graphs of commands, over queues, threads and devices, against running them one by one on
//! the host.

use std::ops::Range;
use std::sync::Mutex;

use fastrand::Rng;
use petrary::{Buffer, Device, Kernel, Queue, Result, Signal, block};
use test_support::{all_devices, device_test, kernel};

const LEN: usize = 96;
const COMMANDS: usize = 150;

/// A kernel that computes the same as [`World::mix`], with a child launch for each value.
const WITH_CHILDREN: &str = "kernel void k(global ushort *to, global const ushort *from, \
    ushort salt) {
    size_t i = get_global_id(0), n = get_global_size(0);
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ \
        to[i] = to[i] * 3 + from[n - 1 - i] + salt; });
}";

type Part = (usize, Range<usize>);

struct World {
    rng: Rng,
    queues: Vec<(Queue, Kernel)>,
    buffers: Vec<Buffer<u16>>,
    model: Vec<Vec<u16>>,
    /// Signals that hold commands back, so that later commands overtake them wherever that is
    /// allowed.
    gates: Vec<Signal>,
}

impl World {
    fn new(seed: u64, kernels: &[(Device, Kernel)]) -> Result<Self> {
        let mut rng = Rng::with_seed(seed);
        let model: Vec<Vec<_>> = (0..4).map(|_| (0..LEN).map(|_| rng.u16(..)).collect()).collect();
        let buffers =
            model.iter().map(|values| kernels[0].0.buffer(values)).collect::<Result<_>>()?;
        let queues = kernels
            .iter()
            .chain(kernels)
            .map(|(device, kernel)| Ok((device.queue()?, kernel.clone())));
        Ok(Self { rng, queues: queues.collect::<Result<_>>()?, buffers, model, gates: Vec::new() })
    }

    fn part(&mut self, len: usize) -> Part {
        let start = self.rng.usize(..=LEN - len);
        (self.rng.usize(..self.buffers.len()), start..start + len)
    }

    fn two_parts(&mut self) -> [Part; 2] {
        loop {
            let len = *self.rng.choice(&[0, 1, 3, 17, 40, LEN]).expect("there are some");
            let [a, b] = [self.part(len), self.part(len)];
            if a.0 != b.0 || a.1.end <= b.1.start || b.1.end <= a.1.start {
                return [a, b];
            }
        }
    }

    fn open_gates(&mut self) {
        self.rng.shuffle(&mut self.gates);
        for gate in self.gates.drain(..) {
            gate.complete();
        }
    }

    fn mix(&mut self, to: &Part, from: &[u16], salt: u16) {
        let pairs = self.model[to.0][to.1.clone()].iter_mut().zip(from.iter().rev());
        for (to, from) in pairs {
            *to = to.wrapping_mul(3).wrapping_add(*from).wrapping_add(salt);
        }
    }

    fn step(&mut self) -> Result<()> {
        let [source, target] = self.two_parts();
        let salt = self.rng.u16(..);
        let choice = self.rng.u8(..20);
        let [from, mut to] = [&source, &target]
            .map(|(index, range)| self.buffers[*index].slice(range.clone()).unwrap());
        let (mut queue, children) = self.queues[self.rng.usize(..self.queues.len())].clone();
        let values = self.model[source.0][source.1].to_vec();
        if choice < 2 {
            self.open_gates();
        } else if self.rng.u8(..12) == 0 {
            queue = queue.after([self.gates.push_mut(Signal::new()).event()]);
        }
        match choice {
            0 => assert_eq!(queue.read(&from)?, values),
            1 => queue.write(&mut to, &values)?,
            2..5 => drop(queue.copy(&from, &mut to)?),
            5..7 => drop(queue.fill(&mut to, salt)?),
            // SAFETY: both parts have a value for each work-item.
            7 => drop(unsafe { queue.launch(to.len(), &children, &[&to, &from, &salt]) }?),
            _ => {
                let len = to.len();
                let mut sequence = queue.sequence();
                let block = block!(|i| to[i] =
                    to[i].wrapping_mul(3).wrapping_add(from[len - 1 - i]).wrapping_add(salt));
                drop(if choice == 8 {
                    sequence.enqueue(len, block).and_then(|_| sequence.replay())
                } else {
                    queue.enqueue(len, block)
                }?);
            }
        }
        match choice {
            0 => {}
            1..5 => self.model[target.0][target.1].copy_from_slice(&values),
            5..7 => self.model[target.0][target.1].fill(salt),
            _ => self.mix(&target, &values, salt),
        }
        Ok(())
    }

    fn check(mut self) -> Result<()> {
        self.open_gates();
        for (buffer, expected) in self.buffers.iter().zip(&self.model) {
            assert_eq!(&self.queues[0].0.read(buffer)?, expected);
        }
        self.queues.iter().try_for_each(|(queue, _)| queue.finish())
    }
}

fn check(devices: &[Device], seeds: Range<u64>) -> Result<()> {
    let kernels = devices
        .iter()
        .map(|device| Ok((device.clone(), kernel(device, "-cl-std=CL2.0", WITH_CHILDREN)?)));
    let kernels = kernels.collect::<Result<Vec<_>>>()?;
    test_support::seeds(seeds).try_for_each(|seed| {
        println!("seed {seed}");
        let world = Mutex::new(World::new(seed, &kernels)?);
        // The lock gives the commands an order, which the model follows.
        let work = || (0..COMMANDS / 3).try_for_each(|_| world.lock().unwrap().step());
        std::thread::scope(|scope| {
            [(); 3]
                .map(|()| scope.spawn(work))
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })?;
        world.into_inner().unwrap().check()
    })
}

#[device_test]
fn within_one_device(device: &Device) -> Result<()> {
    check(std::slice::from_ref(device), 0..6)
}

#[device_test(except(cpu))]
fn between_a_device_and_cpu(device: &Device) -> Result<()> {
    check(&[device.clone(), Device::open("cpu")?], 100..104)
}

#[test]
fn across_devices() -> Result<()> {
    check(&[all_devices(), vec![Device::open("cpu")?]].concat(), 100..104)
}

#[device_test]
fn threads_that_share_buffers_lose_no_update(device: &Device, queue: &Queue) -> Result<()> {
    let pair = [device.zeros::<u32>(1)?, device.zeros::<u32>(1)?];
    let work = |first: usize| -> Result<()> {
        let queue = device.queue()?;
        let mut a = pair[first].slice(..)?;
        let mut b = pair[1 - first].slice(..)?;
        (0..300).try_for_each(|_| {
            queue.enqueue(1, block!(|i| (a[i], b[i]) = (a[i] + 1, b[i] + 1))).map(drop)
        })
    };
    std::thread::scope(|scope| {
        [0, 1, 0]
            .map(|first| scope.spawn(move || work(first)))
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!([queue.read(&pair[0])?, queue.read(&pair[1])?], [[900]; 2]);
    Ok(())
}
