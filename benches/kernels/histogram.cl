// Counts the top bytes of `n` words, first in local memory.
kernel void NAME(global const uint *restrict a, global uint *restrict out, int n) {
    local uint counts[256];
    int t = get_local_id(0), stride = get_global_size(0);
    counts[t] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += stride)
        atomic_add(&counts[a[i] >> 24], 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&out[t], counts[t]);
}
