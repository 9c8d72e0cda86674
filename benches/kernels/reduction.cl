// Each group's part of a dot product, by a tree in local memory.
kernel void NAME(global const float *restrict a, global const float *restrict b, global float *restrict out, int n) {
    local float sums[256];
    int i = get_global_id(0), t = get_local_id(0);
    sums[t] = i < n ? a[i] * b[i] : 0.0f;
    for (int width = 128; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (t < width)
            sums[t] += sums[t + width];
    }
    if (t == 0)
        out[get_group_id(0)] = sums[0];
}
