// A child has the sub-groups that the queries promise, in groups of two dimensions too.
// options: -cl-std=CL2.0
// words: 2
// expect: 60 1
kernel void k(global int *out) {
    const size_t size[2] = {10, 6}, group[2] = {10, 3};
    ndrange_t range = ndrange_2D(size, group);
    uint lanes = get_kernel_max_sub_group_size_for_ndrange(range, ^{});
    uint count = get_kernel_sub_group_count_for_ndrange(range, ^{});
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, range, ^{
        uint me = get_local_id(1) * 10 + get_local_id(0);
        atomic_add(out, get_max_sub_group_size() == lanes & get_num_sub_groups() == count
            & sub_group_scan_exclusive_add(1) == me % lanes & work_group_reduce_add(me) == 435);
    });
}
