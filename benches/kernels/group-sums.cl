// Sums and maxima over a group, by sub-groups of any size. This text comes before the kernels that call them.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

float group_max(float x, local float *parts) {
    x = sub_group_reduce_max(x);
    if (get_sub_group_local_id() == 0)
        parts[get_sub_group_id()] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    x = -FLT_MAX;
    for (uint k = get_sub_group_local_id(); k < get_num_sub_groups(); k += get_sub_group_size())
        x = fmax(x, parts[k]);
    return sub_group_reduce_max(x);
}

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
