// The loop becomes a block with a copy of its body for each iteration that starts.
//
// targets: ptx
// pass: unroll

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 0; k < 2; k++) out[k] = n;
}
