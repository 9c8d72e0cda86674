// Each group's part of a dot product, by the built-in function. The peers' twins are those of `warp-reduction`.
kernel void NAME(global const float *restrict a, global const float *restrict b, global float *restrict out, int n) {
    int i = get_global_id(0);
    float sum = work_group_reduce_add(i < n ? a[i] * b[i] : 0.0f);
    if (get_local_id(0) == 0)
        out[get_group_id(0)] = sum;
}
