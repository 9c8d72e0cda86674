// A product whose factors contain calls is still contracted into one `fma`.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    out[i] += a[min(i, n)] * a[max(i, n)];
}
