// Each group's running sums, between two rows in local memory.
kernel void NAME(global const uint *restrict a, global uint *restrict out, int n) {
    local uint rows[2][256];
    int i = get_global_id(0), t = get_local_id(0), row = 0;
    uint sum = i < n ? a[i] : 0;
    for (int back = 1; back < 256; back *= 2, row ^= 1) {
        rows[row][t] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (t >= back)
            sum += rows[row][t - back];
    }
    if (i < n)
        out[i] = sum;
}
