// No slot remains. The sum and the counter become parameters of the loop.
//
// targets: ptx
// pass: promote

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    float s = 0;
    for (int k = 0; k < n; k++) s += a[i * n + k];
    out[i] = s;
}
