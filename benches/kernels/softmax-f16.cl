// The softmax of rows of 1,024 halves, a group to a row. `n` is the inverse of the temperature.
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

kernel void NAME(global const half *restrict a, global half *restrict out, int n) {
    local float parts[2][256];
    int i = get_global_id(0);
    float4 x = vloada_half4(i, a) * (float)n;
    x = exp(x - group_max(fmax(fmax(x.x, x.y), fmax(x.z, x.w)), parts[0]));
    vstorea_half4(x * (1.0f / group_sum(x.x + x.y + x.z + x.w, parts[1])), i, out);
}
