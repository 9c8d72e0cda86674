//! Mistakes that would cost time or memory on an NVIDIA GPU, or end its process. The stand-in turns
//! them into errors.

use petrary::{Device, Error, Plain, Result, Source, block};
use test_support::{assert_mentions, error_message, kernel};

use crate::support::isolate_with_stand_in;

const REFUSE_SLOW: [(&str, &str); 1] = [("CUDA_STAND_IN_REFUSE_SLOW", "1")];

#[test]
fn a_long_wait_spins_no_core() -> Result<()> {
    isolate_with_stand_in(&REFUSE_SLOW, || {
        let device = Device::open("cuda")?;
        let queue = device.queue()?;
        let out = device.zeros::<u32>(1)?;
        // SAFETY: the kernel writes one value.
        unsafe {
            queue.launch(
                1,
                &kernel(&device, "", "kernel void k(global uint *x) { *x = 7; }")?,
                &[&out],
            )
        }?
        .wait()?;
        assert_eq!(queue.read(&out)?, [7]);
        Ok(())
    })
}

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Table([u32; 8]);

#[test]
fn indexed_arguments_and_faults_stay_in_device_memory() -> Result<()> {
    isolate_with_stand_in(&REFUSE_SLOW, || {
        let device = Device::open("cuda")?;
        let queue = device.queue()?;
        let mut out = device.zeros::<u32>(8)?;
        let text = "typedef struct { uint at[8]; } Table;
        kernel void k(global uint *out, Table table) { \
            out[get_global_id(0)] = table.at[7 - get_global_id(0)]; }";
        let reverse = kernel(&device, "", text)?;
        // The second round reuses the first one's memory.
        for first in [10, 20] {
            let table = Table(std::array::from_fn(|index| first + index as u32));
            // SAFETY: the buffer and the table have a value for each work-item.
            unsafe { queue.launch(8, &reverse, &[&out, &table]) }?;
            assert!(queue.read(&out)?.into_iter().eq((first..first + 8).rev()));

            let shift = first as usize;
            let fault = queue.enqueue(64, block!(|i| out[shift + i / 64] = 1))?.wait();
            assert_mentions(
                &error_message(fault),
                &[&format!("the length is 8 and the index is {first}")],
            );
            assert!(queue.read(&out).is_err());
            queue.enqueue(8, block!(|i| out[i] = 1))?.wait()?;
        }
        Ok(())
    })
}

#[test]
fn the_private_memory_that_a_kernel_may_have_fits_the_device_and_is_given_back() -> Result<()> {
    isolate_with_stand_in(&[], || {
        let device = Device::open("cuda")?;
        let queue = device.queue()?;
        let out = device.buffer(&[3u32])?;
        let text = "kernel void k(global uint *x) { uchar all[BYTES]; all[*x] = 5; \
            *x = all[x[0] % BYTES]; }";
        let with_bytes = |bytes: u32| {
            device.build(&Source::new("k.cl", text).define("BYTES", bytes))?.kernel("k")
        };
        // The stand-in has 2 GiB for 8,192 threads.
        assert_mentions(
            &error_message(with_bytes(300 << 10)),
            &["307200 bytes of private memory", "has 229376"],
        );
        // SAFETY: the kernel keeps to one value, which is a valid index.
        unsafe { queue.launch(1, &with_bytes(229_376)?, &[&out]) }?;
        assert_eq!(queue.read(&out)?, [5]);
        device.zeros::<u8>(300 << 20).map(drop)
    })
}

#[test]
fn after_a_fatal_error_the_device_does_not_open_again() -> Result<()> {
    isolate_with_stand_in(&[], || {
        let lose = || {
            let device = Device::open("cuda")?;
            let stray = kernel(&device, "", "kernel void k(global uint *x) { x[1L << 34] = 1; }")?;
            // SAFETY: the stand-in checks every access, and reports this one as a GPU would.
            unsafe { device.queue()?.launch(1, &stray, &[&device.zeros::<u32>(1)?]) }?.wait()
        };
        assert!(matches!(lose(), Err(Error::DeviceLost { .. })));
        let again = Device::open("cuda").and_then(|device| device.zeros::<u32>(1));
        assert_mentions(
            &error_message(again),
            &["CUDA_ERROR_ILLEGAL_ADDRESS", "only a new process"],
        );
        Ok(())
    })
}
