//! On `cpu`, lending a slice and viewing a buffer copy nothing.

use std::ptr;

use petrary::{Buffer, Device, Queue, Result, block};
use test_support::{assert_mentions, device_test, error_message, kernel};

use super::guarded::{Edge, Guarded};

/// Returns the address at which a kernel finds the buffer.
fn address_in_kernels(queue: &Queue, buffer: &Buffer<u32>) -> Result<usize> {
    let text = "kernel void k(global uint *x, global ulong *out) { *out = (ulong)x; }";
    let out = queue.device().zeros::<usize>(1)?;
    // SAFETY: the kernel writes one value.
    unsafe { queue.launch(1, &kernel(queue.device(), "", text)?, &[buffer, &out]) }?;
    Ok(queue.read(&out)?[0])
}

#[device_test(only(cpu))]
fn kernels_and_views_have_the_very_same_memory(device: &Device, queue: &Queue) -> Result<()> {
    let mut values = [0u32; 10];
    let start = values.as_ptr().addr();
    let (front, back) = values.split_at_mut(4);
    device.scope(|scope| {
        let front = scope.lend(front)?;
        let back = scope.lend_mut(back)?;
        assert_eq!(address_in_kernels(queue, &back)?, queue.view(&back, |it| it.as_ptr().addr())?);
        if start.is_multiple_of(8) || cfg!(target_arch = "x86_64") {
            assert_eq!(address_in_kernels(queue, &front)?, start);
            assert_eq!(address_in_kernels(queue, &back.slice(1..)?)?, start + 20);
        }
        Ok(())
    })?;
    let mut own = device.zeros::<u32>(1000)?.slice(3..)?;
    let address = address_in_kernels(queue, &own)?;
    assert_eq!(queue.view_mut(&mut own, |values| values.as_ptr().addr())?, address);
    assert_eq!(queue.start_map(&mut own)?.0.addr(), address);
    Ok(())
}

#[device_test(only(cpu))]
fn a_lent_slice_needs_no_margin_and_no_alignment_for_vectors(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let text =
        "kernel void k(global uint8 *x) { x[get_global_id(0)] = x[get_global_id(0)].s76543210; }";
    let reverse = kernel(device, "", text)?;
    for (edge, skipped) in [(Edge::Start, 0), (Edge::Start, 1), (Edge::End, 0)] {
        let len = 8 * 33 + 3;
        let memory = Guarded::holding(&vec![0; 4 * (len + skipped)], edge);
        let start = ptr::with_exposed_provenance_mut::<u32>(memory.address() as usize);
        // SAFETY: the memory holds these values, and nothing else uses it.
        let values = unsafe { std::slice::from_raw_parts_mut(start.add(skipped), len) };
        device.scope(|scope| {
            let mut x = scope.lend_mut(values)?;
            queue.fill(&mut x, 1)?;
            queue.enqueue(len, block!(|i| x[i] += i as u32))?;
            // SAFETY: the buffer holds 33 vectors.
            unsafe { queue.launch(33, &reverse, &[&x]) }
        })?;
        let expected = (0..len as u32).map(|i| if i < 8 * 33 { (i ^ 7) + 1 } else { i + 1 });
        assert_eq!(values, Vec::from_iter(expected));
    }
    Ok(())
}

#[device_test(only(cpu))]
fn shared_memory_is_used_in_place_if_it_is_aligned(device: &Device, queue: &Queue) -> Result<()> {
    let mut values = [1u64, 2];
    let start = values.as_mut_ptr();
    // SAFETY: the values outlive the launch, and are not used meanwhile.
    let mut x = unsafe { device.share_host(ptr::slice_from_raw_parts_mut(start, 2)) }?;
    queue.enqueue(2, block!(|i| x[i] *= 3))?.wait()?;
    // SAFETY: the call is refused.
    let odd =
        unsafe { device.share_host(ptr::slice_from_raw_parts_mut(start.cast::<u32>().add(1), 1)) };
    assert_mentions(&error_message(odd), &["multiple of 8"]);
    assert_eq!(values, [3, 6]);
    Ok(())
}

#[device_test(except(cpu))]
fn raw_pointers_are_for_cpu_alone(device: &Device, queue: &Queue) -> Result<()> {
    let mut values = [1u64];
    // SAFETY: the call is refused.
    assert_mentions(&error_message(unsafe { device.share_host(&raw mut values[..]) }), &["cpu"]);
    assert_mentions(&error_message(queue.start_map(&mut device.buffer(&values)?)), &["cpu"]);
    // SAFETY: no command gets to use the values.
    let shared = unsafe { Device::open("cpu")?.share_host(&raw mut values[..]) }?;
    assert_mentions(&error_message(queue.read(&shared)), &["cannot move"]);
    Ok(())
}
