// Both failed checks call one function, which holds the only `fault`.
//
// targets: ptx
// pass: reports
// options: -check
// interpret: no

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    out[i] = a[n];
}
