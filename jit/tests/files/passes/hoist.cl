// The remainder moves to before the loop.
//
// targets: ptx
// pass: hoist

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 0; k < n; k++) out[k] = n % (i + 1);
}
