// A location that another store may write is loaded within the loop. There is one load and one
// `setp.lt.s32`.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 1; k < n; k *= 2) { out[i] += k; out[k] = 0; }
}
