// A loop with a barrier is unrolled, but not within a branch. That gives four `bar.sync`.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 0; k < 3; k++) barrier(CLK_GLOBAL_MEM_FENCE);
    if (n) for (int k = 0; k < 3; k++) barrier(CLK_GLOBAL_MEM_FENCE);
}
