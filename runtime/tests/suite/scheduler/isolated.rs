//! Tests that need their own process, because they measure its memory or lose a device.

use petrary::{Device, Error, Result, block};
use test_support::{isolate, kernel};

use super::add;
use crate::support::isolate_with_stand_in;

#[cfg(target_os = "linux")]
#[test]
fn a_million_launches_and_their_buffers_take_bounded_memory() -> Result<()> {
    isolate(&[], || {
        let peak_kib = || -> u64 {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            status
                .split("VmHWM:")
                .nth(1)
                .and_then(|rest| rest.split_whitespace().next()?.parse().ok())
                .unwrap()
        };
        let device = Device::open("cpu")?;
        let queue = device.queue()?;
        let one = device.buffer(&[1u32])?;
        let mut total = device.zeros::<u32>(1)?;
        // Fill the queue first, as a busy machine may later, so that this growth does not count.
        let gate = petrary::Signal::new();
        for _ in 0..4096 {
            queue.after([gate.event()]).enqueue(1, block!(|i| total[i] *= one[i]))?;
        }
        gate.complete();
        let mut after_start = 0;
        for launch in 0..1_000_000 {
            queue.enqueue(1, block!(|i| total[i] += one[i]))?;
            if launch % 100 == 0 {
                queue.copy(&total, &mut device.zeros::<u32>(1 << 10)?.slice(..1)?)?;
            }
            if launch == 20_000 {
                after_start = peak_kib();
            }
        }
        assert_eq!(queue.read(&total)?, [1_000_000]);
        // Thirty-two bytes kept for each launch would exceed this.
        assert!(peak_kib() < after_start + 24_000, "from {after_start} to {} KiB", peak_kib());
        Ok(())
    })
}

#[test]
fn a_lost_device_fails_what_depends_on_it_and_no_other_device() -> Result<()> {
    isolate_with_stand_in(&[], || {
        let [cuda, cpu] = ["cuda", "cpu"].map(|id| Device::open(id).unwrap());
        let doomed = cuda.queue()?;
        let healthy = cpu.queue()?;
        let mut x = cuda.zeros::<u32>(1)?;
        let mut y = cpu.buffer(&[5u32])?;
        let mut apart = cpu.zeros::<u32>(1)?;
        let stray = kernel(&cuda, "", "kernel void k(global uint *x) { x[1L << 34] = 1; }")?;
        let gate = petrary::Signal::new();
        // SAFETY: the stand-in checks every access, and reports this one as a GPU would.
        unsafe { doomed.after([gate.event()]).launch(1, &stray, &[&x]) }?;
        let events = [add(&doomed, &mut x, 1)?, healthy.copy(&x, &mut y)?];
        gate.complete();
        assert!(events.iter().all(|event| matches!(event.wait(), Err(Error::DeviceLost { .. }))));
        assert!(matches!(doomed.marker(), Err(Error::DeviceLost { .. })));
        assert!(matches!(healthy.read(&y), Err(Error::DeviceLost { .. })));
        add(&healthy, &mut apart, 2)?;
        assert_eq!([healthy.read(&y)?, healthy.read(&apart)?], [[5], [2]]);
        Ok(())
    })
}

#[test]
fn a_full_device_refuses_a_buffer_and_a_move_and_recovers() -> Result<()> {
    isolate_with_stand_in(&[], || {
        let [cuda, cpu] = ["cuda", "cpu"].map(|id| Device::open(id).unwrap());
        let queue = cuda.queue()?;
        let mut guest = cpu.zeros::<u32>(1 << 20)?;
        let mut held = Vec::new();
        let mut bytes = cuda.limits().memory_bytes as usize / 2;
        while bytes >= 1 << 20 {
            match cuda.zeros::<u8>(bytes) {
                Ok(buffer) => held.push(buffer),
                Err(Error::OutOfMemory { .. }) => bytes /= 2,
                Err(other) => return Err(other),
            }
        }
        assert!(matches!(queue.fill(&mut guest.slice(1..)?, 3), Err(Error::OutOfMemory { .. })));
        drop(held);
        add(&queue, &mut guest.slice(..2)?, 1)?;
        queue.fill(&mut guest, 4)?;
        assert_eq!(cpu.queue()?.read(&guest.slice(..2)?)?, [4, 4]);
        Ok(())
    })
}

#[cfg(all(target_os = "linux", feature = "cpu"))]
#[test]
fn a_read_that_the_host_has_no_memory_for_is_an_error() -> Result<()> {
    isolate(&[], || {
        let device = Device::open("cpu")?;
        let queue = device.queue()?;
        let mut large = device.zeros::<u8>(256 << 20)?;
        queue.enqueue(1, block!(|i| large[i] = 7))?.wait()?;
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let kib: u64 = status
            .split("VmSize:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let limit = (kib << 10) + (128 << 20);
        assert_eq!(
            // SAFETY: the call only lowers a limit of this process, which runs no other test.
            unsafe {
                libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: limit, rlim_max: limit })
            },
            0
        );
        let Err(Error::OutOfMemory { message, .. }) = queue.read(&large) else {
            panic!("the read was not refused")
        };
        assert!(message.contains("host") && message.contains("268435456"), "{message}");
        assert_eq!(queue.read(&large.slice(..2)?)?, [7, 0]);
        Ok(())
    })
}
