//! Sharing buffers and streams with the `cust` crate.

use std::sync::Arc;

use cust::memory::{AsyncCopyDestination, DeviceBuffer, LockedBuffer};
use cust::prelude::{Context, CudaFlags, Stream, StreamFlags};
use petrary::{Device, Source, block};

#[test]
fn buffers_are_captured_and_passed_in_order_with_their_stream()
-> Result<(), Box<dyn std::error::Error>> {
    cust::init(CudaFlags::empty())?;
    let _context = Context::new(cust::device::Device::get_device(0)?)?;
    let stream = Arc::new(Stream::new(StreamFlags::NON_BLOCKING, None)?);
    let device = Device::open("cuda")?;
    let queue = device.queue()?.in_order_with(stream.clone())?;
    let own = device.buffer(&[100, 200, 300])?;
    let text = "kernel void negate(global int *x) { x[get_global_id(0)] *= -1; }";
    let negate = device.build(&Source::new("negate.cl", text))?.kernel("negate")?;
    let input = LockedBuffer::from_slice(&[1, 2, 3])?;
    let mut output = LockedBuffer::new(&0, 3)?;
    // SAFETY: each buffer is written before it is read, has three values, and lives until the
    // stream has been waited for.
    let (mut x, mut y) = unsafe {
        let mut x = DeviceBuffer::<i32>::uninitialized(3)?;
        let mut y = DeviceBuffer::<i32>::uninitialized(3)?;
        x.async_copy_from(&input, &stream)?;
        queue.enqueue(3, block!(|i| y[i] = x[i] + own[i]))?;
        queue.launch(3, &negate, &[&y])?;
        y.async_copy_to(&mut output, &stream)?;
        (x, y)
    };
    stream.synchronize()?;
    assert_eq!(output[..], [-101, -202, -303]);

    let cpu = Device::open("cpu")?.queue()?;
    let mut sequence = queue.sequence();
    assert!(
        cpu.enqueue(3, block!(|i| x[i] = 0))
            .unwrap_err()
            .to_string()
            .contains("not in the memory of cpu")
    );
    assert!(
        sequence.enqueue(3, block!(|i| y[i] = 0)).is_err() && cpu.in_order_with(stream).is_err()
    );
    Ok(())
}
