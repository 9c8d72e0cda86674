// Normalises rows of `n` halves, which is 1,024, a group to a row. Then it scales and shifts each column.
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

kernel void NAME(global const half *restrict a, global const half *restrict gains, global const half *restrict biases,
                 global half *restrict out, int n) {
    local float parts[2][256];
    int i = get_global_id(0), t = get_local_id(0);
    float4 x = vloada_half4(i, a);
    x -= group_sum(x.x + x.y + x.z + x.w, parts[0]) / n;
    x *= rsqrt(group_sum(dot(x, x), parts[1]) / n + 1e-5f);
    vstorea_half4(x * vloada_half4(t, gains) + vloada_half4(t, biases), i, out);
}
