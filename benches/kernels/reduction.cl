// Each group's part of a dot product, by a tree in local memory.
kernel void NAME(global const float *a, global const float *b, global float *out, int n) {
    local float sums[256];
    int i = get_global_id(0), t = get_local_id(0);
    sums[t] = i < n ? a[i] * b[i] : 0.0f;
    for (int step = 128; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (t < step)
            sums[t] += sums[t + step];
    }
    if (t == 0)
        out[get_group_id(0)] = sums[0];
}
