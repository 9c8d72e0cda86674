// Each group's running sums: within each sub-group, plus the totals of those before it.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

kernel void NAME(global const uint *restrict a, global uint *restrict out, int n) {
    local uint totals[256];
    uint lane = get_sub_group_local_id(), size = get_sub_group_size(), before = 0;
    int i = get_group_id(0) * 256 + get_sub_group_id() * size + lane;
    uint sum = sub_group_scan_inclusive_add(i < n ? a[i] : 0);
    if (lane == size - 1)
        totals[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = lane; k < get_sub_group_id(); k += size)
        before += totals[k];
    sum += sub_group_reduce_add(before);
    if (i < n)
        out[i] = sum;
}
