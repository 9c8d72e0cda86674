// The device's bandwidth.
kernel void NAME(global const float4 *restrict a, global float4 *restrict out, int n) {
    int i = get_global_id(0);
    if (i < n)
        out[i] = a[i];
}
