// The invariant `rem.s32` is computed before the loop's `setp.lt.s32`.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 0; k < n; k++) out[k] = n % (i + 1);
}
