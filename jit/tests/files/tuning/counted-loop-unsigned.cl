// A loop whose counter is unsigned and falls by two is unrolled four times, which gives five loads.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    float s = 0;
    for (uint k = n; k > 7; k -= 2) if (k != i) s += a[k];
    out[i] = s;
}
