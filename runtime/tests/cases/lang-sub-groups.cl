// What holds of sub-groups whatever their size.
// options: -cl-std=CL2.0
// launch: 6,2 / 3,2
// words: 1
// expect: 12
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
kernel void k(global int *out) {
    uint size = get_sub_group_size(), me = get_sub_group_local_id();
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    bool is_right = get_sub_group_id() * get_max_sub_group_size() + me == get_local_linear_id()
        && get_num_sub_groups() == (5 + get_max_sub_group_size()) / get_max_sub_group_size()
        && get_enqueued_num_sub_groups() == get_num_sub_groups();
    is_right &= sub_group_reduce_add(2.0f) == 2 * size & sub_group_scan_inclusive_add(1) == me + 1;
    is_right &= sub_group_scan_exclusive_add(1L) == me & sub_group_scan_exclusive_min(7) == (me ? 7 : INT_MAX);
    is_right &= sub_group_all(size) && !sub_group_any(0) && sub_group_broadcast(me + 5, 0) == 5;
    atomic_add(out, is_right);
}
