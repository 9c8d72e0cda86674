// A location that a loop updates is loaded once before the loop, and stored once after it, under a
// second copy of its `setp.lt.s32`.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 1; k < n; k *= 2) out[i] += k;
    out[n] = 0;
}
