// A loop whose counter rises to an inclusive limit is unrolled four times, which gives five loads.
//
// targets: ptx
// interpret: no

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    float s = 0;
    for (int k = -n; k <= n; k++) if (k != i) s += a[k];
    out[i] = s;
}
