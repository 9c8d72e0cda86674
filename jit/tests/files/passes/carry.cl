// The load moves to before the loop and the store to after it. A new slot holds the value between.
//
// targets: ptx
// pass: carry

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 1; k < n; k *= 2) out[i] += k;
    out[n] = 0;
}
