// The group size becomes the constant 64.
//
// targets: ptx
// pass: variant
// variant: all

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    out[i] = get_local_size(0);
}
