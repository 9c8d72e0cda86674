//! The memory of kernels' private variables goes back to the system.

use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use petrary::{Device, Range, Result};
use test_support::{isolate, kernel};

/// Returns the process's resident memory: `VmRSS` now, or `VmHWM` at its peak.
fn megabytes(name: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
}

#[test]
fn large_scratch_memory_is_freed_while_the_device_stays_open() -> Result<()> {
    isolate(&[], || {
        // The barrier keeps the arrays of a whole group alive, which makes 128 MiB.
        let text = "kernel void k(global uint *x) {
            uint i = get_global_id(0), all[1 << 19];
            for (uint k = 0; k < 1 << 19; k += x[i]) all[k] = k + i;
            barrier(CLK_LOCAL_MEM_FENCE);
            x[i] = all[2 * x[i]];
        }";
        let device = Device::open("cpu")?;
        let queue = device.queue()?;
        let kernel = kernel(&device, "", text)?;
        for _ in 0..2 {
            let x = device.buffer(&[16u32; 64])?;
            let before = megabytes("VmRSS");
            // SAFETY: the indices lie within the array.
            unsafe { queue.launch(Range::from(64).in_groups_of(64), &kernel, &[&x]) }?;
            assert_eq!(queue.read(&x)?, Vec::from_iter(32..96));

            assert!(megabytes("VmHWM") > before + 100);

            // Pages are unmapped gradually, and the next round must not start halfway through.
            let when_freed = (before + 64).min(megabytes("VmHWM") - 112);
            let (sender, receiver) = mpsc::channel();
            thread::spawn(move || {
                while megabytes("VmRSS") > when_freed {
                    thread::sleep(Duration::from_millis(20));
                }
                sender.send(())
            });
            // The limit only turns a hang into a failure.
            assert_eq!(receiver.recv_timeout(Duration::from_secs(120)), Ok(()));
        }
        Ok(())
    })
}
