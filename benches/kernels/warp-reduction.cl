// Each group's part of a dot product, by sums over sub-groups of any size.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

float group_sum(float x, local float *parts) {
    x = sub_group_reduce_add(x);
    if (get_sub_group_local_id() == 0)
        parts[get_sub_group_id()] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    x = 0.0f;
    for (uint k = get_sub_group_local_id(); k < get_num_sub_groups(); k += get_sub_group_size())
        x = x + parts[k];
    return sub_group_reduce_add(x);
}

kernel void NAME(global const float *restrict a, global const float *restrict b, global float *restrict out, int n) {
    local float parts[256];
    int i = get_global_id(0);
    float sum = group_sum(i < n ? a[i] * b[i] : 0.0f, parts);
    if (get_local_id(0) == 0)
        out[get_group_id(0)] = sum;
}
