//! The kernels for GPUs, on processors that are described as GPUs. `cpu` runs them on long inputs
//! quickly, and PoCL shows them on a device without sub-groups.

use petrary::{Device, DeviceKind, Queue, Result};
use test_support::device_test;

use super::{filters, histograms, reductions, scans, sorts};

fn run_as_gpu(device: &Device, tests: &[fn(&Device, &Queue) -> Result<()>]) -> Result<()> {
    if device.kind() != DeviceKind::Cpu {
        // The tests themselves have run in this shape.
        return Ok(());
    }
    let device = device.restricted(|info| info.kind = DeviceKind::Other);
    let queue = device.queue()?;
    tests.iter().try_for_each(|test| test(&device, &queue))
}

#[device_test(only(cpu))]
fn with_sub_groups(device: &Device) -> Result<()> {
    run_as_gpu(
        device,
        &[
            filters::a_filter_keeps_the_order,
            filters::a_partition_keeps_the_order_of_both_parts,
            histograms::values_beyond_the_bins_are_not_counted,
            reductions::a_sum_wraps,
            reductions::a_reduction_keeps_the_order,
            reductions::each_run_of_keys_is_reduced_in_order,
            scans::a_prefix_sum_wraps_and_keeps_to_its_slice,
            scans::a_scan_keeps_the_order,
            sorts::words_are_sorted,
            sorts::every_type_of_key_is_ordered,
            sorts::a_sort_by_key_is_stable,
        ],
    )
}

#[device_test(only(opencl))]
fn with_the_drivers_sub_groups_or_none(device: &Device) -> Result<()> {
    run_as_gpu(
        device,
        &[
            filters::a_filter_keeps_the_order,
            reductions::a_reduction_keeps_the_order,
            scans::a_scan_keeps_the_order,
            sorts::words_are_sorted,
        ],
    )
}
