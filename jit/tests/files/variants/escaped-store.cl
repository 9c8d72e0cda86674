// A store through a pointer from an integer may write any buffer, so no load is `.nc`.
//
// targets: ptx
// variant: all
// interpret: no

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    *(global float *)(ulong)n = 1;
    out[i] = a[i];
}
