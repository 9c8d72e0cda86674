//! Warps, cooperative groups and CUB. Each kernel leaves the line of a failed check in its first
//! word, and counts its threads in the second.

use petrary::{Device, Queue, Range, Result, Source};
use test_support::{assert_mentions, device_test, driver_of, error_message, skip_optional};

fn run(device: &Device, queue: &Queue, text: &str, range: Range) -> Result<Vec<i32>> {
    let kernel = device.build(&Source::new("warps.cu", text))?.kernel("k")?;
    let out = device.zeros::<i32>(2)?;
    // SAFETY: each kernel uses two words, and all threads reach its barriers.
    unsafe { queue.launch(range, &kernel, &[&out]) }?;
    queue.read(&out)
}

#[device_test]
fn whole_warps_exchange_values(device: &Device, queue: &Queue) -> Result<()> {
    if driver_of(device.id()) == "opencl" && device.limits().sub_group_size == 1 {
        skip_optional("warps made of barriers, hundreds of which PoCL takes minutes to compile");
        return Ok(());
    }
    let block = Range::from(64).in_groups_of(64);
    assert_eq!(run(device, queue, include_str!("warps.cu"), block)?, [0, 64]);
    let two_blocks = Range::from([32, 4]).in_groups_of([16, 4]);
    assert_eq!(run(device, queue, include_str!("groups.cu"), two_blocks)?, [0, 128]);
    Ok(())
}

/// A device with narrower sub-groups must refuse the kernel.
#[device_test]
fn masks_and_groups_choose_among_the_threads(device: &Device, queue: &Queue) -> Result<()> {
    let block = Range::from(64).in_groups_of(64);
    let outcome = run(device, queue, include_str!("divergence.cu"), block);
    if outcome.is_err() && device.limits().sub_group_size < 32 && driver_of(device.id()) != "cpu" {
        assert_mentions(&error_message(outcome), &["requires sub-groups of 32"]);
    } else {
        assert_eq!(outcome?, [0, 64]);
    }
    Ok(())
}
