// The general code has no `.nc` load, and reads `%ntid` once.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 0; k < 4; k++) out[i] += a[4 * i + k] * get_local_size(0);
}
