// With aligned buffers, four loads merge into one `ld.global.nc.v4`.
//
// targets: ptx
// variant: all

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    out[i] = a[4 * i] + a[4 * i + 1] + a[4 * i + 2] + a[4 * i + 3];
}
