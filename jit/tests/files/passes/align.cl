// The first load is aligned to 16 bytes, and all loads are `unchanging`.
//
// targets: ptx
// pass: align
// variant: all

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    out[i] = a[4 * i] + a[4 * i + 1] + a[4 * i + 2] + a[4 * i + 3];
}
