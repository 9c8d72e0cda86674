//! Every work-item of any range runs once, and gets the right ids and sizes.

use petrary::{Device, Queue, Range, Result, block};
use test_support::{assert_mentions, device_test, error_message, kernel};

const SIZES: [[usize; 3]; 8] = [
    [1, 1, 1],
    [257, 1, 1],
    [1, 1031, 1],
    [1, 1, 70],
    [33, 7, 5],
    [640, 9, 1],
    [3, 70_001, 1],
    [0, 5, 5],
];

#[device_test]
fn each_item_runs_once_with_no_group_size_given(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(global int *visits) {
        size_t at = (get_global_id(2) * get_global_size(1) \
            + get_global_id(1)) * get_global_size(0) + get_global_id(0);
        visits[at] += ASKS ? get_group_id(0) * get_local_size(0) + get_local_id(0) \
            == get_global_id(0) : 1;
    }";
    let kernels = [kernel(device, "-DASKS=0", text)?, kernel(device, "-DASKS=1", text)?];
    for range @ [width, height, _] in SIZES {
        let items: usize = range.iter().product();
        let mut visits = device.zeros::<i32>(items + 300)?;
        queue.enqueue(range, block!(|x, y, z| visits[(z * height + y) * width + x] += 1))?;
        for kernel in &kernels {
            // SAFETY: there is a word for each work-item.
            unsafe { queue.launch(range, kernel, &[&visits]) }?;
        }
        assert!(queue.read(&visits)? == [vec![3; items], vec![0; 300]].concat(), "{range:?}");
    }
    Ok(())
}

/// `cpu` changes the group size of a kernel that cannot observe it.
#[device_test]
fn each_item_runs_once_in_small_tiles(device: &Device, queue: &Queue) -> Result<()> {
    let text = "kernel void k(global int *visits) {
        visits[(get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) \
            + get_global_id(0)]++;
    }";
    let kernel = kernel(device, "", text)?;
    for (range, group) in
        [([72, 24, 1], [8, 8, 1]), ([20, 30, 1], [10, 10, 1]), ([36, 12, 12], [4, 4, 4])]
    {
        let items: usize = range.iter().product();
        let visits = device.zeros::<i32>(items + 300)?;
        // SAFETY: there is a word for each work-item.
        unsafe { queue.launch(Range::from(range).in_groups_of(group), &kernel, &[&visits]) }?;
        assert!(queue.read(&visits)? == [vec![1; items], vec![0; 300]].concat(), "{range:?}");
    }
    Ok(())
}

#[device_test]
fn work_item_functions_see_one_launch_across_uneven_groups(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let text = "kernel void k(global ulong *out) {
        local int count;
        count = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_inc(&count);
        barrier(CLK_LOCAL_MEM_FENCE);
        out += 17 * ((get_global_id(1) - get_global_offset(1)) * 11 \
            + get_global_id(0) - get_global_offset(0));
        for (uint d = 0; d < 2; d++) {
            ulong all[] = {get_global_id(d), get_local_id(d), get_group_id(d), \
                get_global_size(d), get_local_size(d),
                           get_enqueued_local_size(d), get_num_groups(d), get_work_dim()};
            for (int k = 0; k < 8; k++) *out++ = all[k];
        }
        *out = count;
    }";
    let range = [11, 5];
    let group = [4, 2];
    let first = [1 << 33, 7];
    let mut expected = Vec::new();
    for item in (0..55).map(|index| [index % 11, index / 11]) {
        let size = |d: usize| group[d].min(range[d] - item[d] / group[d] * group[d]);
        for d in 0..2 {
            let groups = usize::div_ceil(range[d], group[d]);
            expected.extend([
                first[d] + item[d],
                item[d] % group[d],
                item[d] / group[d],
                range[d],
                size(d),
                group[d],
                groups,
                2,
            ]);
        }
        expected.push(size(0) * size(1));
    }
    let out = device.zeros::<usize>(expected.len())?;
    let range = Range::from(range).in_groups_of(group).starting_at(first);
    // SAFETY: there are 17 words for each work-item.
    unsafe { queue.launch(range, &kernel(device, "-cl-std=CL2.0", text)?, &[&out]) }?;
    assert_eq!(queue.read(&out)?, expected);
    Ok(())
}

#[device_test]
fn a_required_group_size_is_taken_and_a_bad_one_refused(
    device: &Device,
    queue: &Queue,
) -> Result<()> {
    let plain = kernel(device, "", "kernel void k(global int *out) { *out = 1; }")?;
    let fixed = "kernel __attribute__((reqd_work_group_size(6, 1, 1))) void k(global int *out) { \
        *out = get_num_groups(0); }";
    let fixed = kernel(device, "", fixed)?;
    let out = device.zeros::<i32>(1)?;
    // SAFETY: both kernels write one word.
    let launch = |kernel, range: Range| unsafe { queue.launch(range, kernel, &[&out]) };
    launch(&fixed, 24.into())?;
    for (kernel, range, words) in [
        (&fixed, Range::from(24).in_groups_of(4), "requires groups of 6x1x1"),
        (&fixed, Range::from(25), "does not divide"),
        (&plain, Range::from(10).in_groups_of(4), "does not divide"),
        (&plain, Range::from(10).in_groups_of(0), "empty"),
        (&plain, Range::from(1 << 30).in_groups_of(1 << 30), "work-items"),
        (&plain, Range::from([4, 4]).in_groups_of(4), "dimensions"),
        (&plain, Range::from(4).starting_at(usize::MAX), "64 bits"),
        (&plain, Range::from([usize::MAX; 3]), "ever get through"),
    ] {
        assert_mentions(&error_message(launch(kernel, range)), &[words]);
    }
    assert_eq!(queue.read(&out)?, [4]);
    Ok(())
}
