//! A `wgpu::Buffer` on the program's own device.

use petrary::{Device, Result, block};
use test_support::{assert_mentions, device_test, error_message, isolate};
use wgpu::BufferUsages;

/// This test has its own process because it opens a device, which the Vulkan validation layer
/// allows only while no other is in use.
#[device_test(only(wgpu))]
fn launches_are_in_order_with_the_programs_own_work(id: &str) -> Result<()> {
    isolate(&[("PETRARY_DEVICE", id)], share_a_buffer)
}

fn share_a_buffer() -> Result<()> {
    let descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..descriptor
    });
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let (theirs, their_queue) =
        pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    let create = |usage| {
        theirs.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 8,
            usage,
            mapped_at_creation: false,
        })
    };
    let storage = create(BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST);
    let readable = create(BufferUsages::MAP_READ | BufferUsages::COPY_DST);

    let device = Device::from_wgpu(&theirs, &their_queue);
    let queue = device.queue()?;
    let mut shared = device.share_wgpu::<u32>(&storage)?;
    let step = device.buffer(&[1u32, 2])?;
    their_queue.write_buffer(&storage, 0, &[10, 0, 0, 0, 20, 0, 0, 0]);
    (0..20).try_for_each(|_| queue.enqueue(2, block!(|i| shared[i] += step[i])).map(drop))?;
    let mut encoder = theirs.create_command_encoder(&Default::default());
    encoder.copy_buffer_to_buffer(&storage, 0, &readable, 0, 8);
    encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., |outcome| outcome.unwrap());
    their_queue.submit([encoder.finish()]);
    theirs.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    assert_eq!(readable.get_mapped_range(..).unwrap()[..], [30, 0, 0, 0, 60, 0, 0, 0]);

    assert_eq!(queue.read(&shared)?, [30, 60]);
    assert_mentions(&error_message(device.share_wgpu::<u32>(&readable)), &["STORAGE"]);
    assert_mentions(
        &error_message(Device::open("cpu")?.share_wgpu::<u32>(&storage)),
        &["from_wgpu"],
    );
    assert_mentions(&error_message(Device::open("cpu")?.queue()?.read(&shared)), &["cannot move"]);
    Ok(())
}
