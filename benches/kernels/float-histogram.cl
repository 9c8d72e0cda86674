// Adds each of `n` weights to the bin of a word's top byte, first in local memory.
#define ADD(space, sum, x, scope) \
    atomic_fetch_add_explicit((volatile space atomic_float *)&(sum), x, memory_order_relaxed, memory_scope_##scope)

kernel void NAME(global const uint *restrict a, global const float *restrict weights, global float *restrict out,
                 int n) {
    local float sums[256];
    int t = get_local_id(0), stride = get_global_size(0);
    sums[t] = 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += stride)
        ADD(local, sums[a[i] >> 24], weights[i], work_group);
    barrier(CLK_LOCAL_MEM_FENCE);
    ADD(global, out[t], sums[t], device);
}
