// The second and third loads derive their addresses from an earlier one.
//
// targets: ptx
// pass: addresses

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    out[i] = a[(i + 1) * n + 2] + a[(i + 1) * n + 3] + a[(i + 2) * n + 3];
}
