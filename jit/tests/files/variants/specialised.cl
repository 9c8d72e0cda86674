// A variant relies on its launch: four `.nc` loads, `.maxntid 64, 1, 1`, no `%ntid` and no `setp`.
//
// targets: ptx
// variant: all

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 0; k < 4; k++) out[i] += a[4 * i + k] * get_local_size(0);
}
