// Integer and float arithmetic, conversions, and a double.
//
// targets: ptx opencl spirv wgsl

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    int j = (i * n >> 2) ^ min(i, n);
    out[i] = fabs(a[i]) * j + (float)((double)a[n] - 0.1);
}
