// A long loop is not unrolled. It has one store.
//
// targets: ptx

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    for (int k = 0; k < 1000; k++) out[k] = k;
}
