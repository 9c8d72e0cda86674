// Fences and volatile accesses in loops of different lengths are no barriers.
// launch: 20 / 20
// expect: 90 90 80 80 70 70 60 60 50 50 40 40 30 30 20 20 10 10 0 0
kernel void k(global int *out) {
    volatile local int counts[20];
    int i = get_global_id(0);
    counts[i] = 0;
    for (int round = 0; round < out[i] / 2; round++) {
        counts[i] += 10;
        mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = counts[19 - i];
}
