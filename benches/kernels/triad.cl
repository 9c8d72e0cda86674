// Bound by memory.
kernel void NAME(global const float *restrict a, global const float *restrict b, global float *restrict out, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = a[i] + 3.0f * b[i];
}
