// Neighbouring loads share an address. There are two `mul.lo`, and two loads at `+4`.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    out[i] = a[(i + 1) * n + 2] + a[(i + 1) * n + 3] + a[(i + 2) * n + 3];
}
