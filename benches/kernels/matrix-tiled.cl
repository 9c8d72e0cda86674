// The product of two square matrices, through tiles in local memory.
kernel void NAME(global const float *restrict a, global const float *restrict b, global float *restrict out, int n) {
    local float left[16][16], right[16][16];
    int x = get_global_id(0), y = get_global_id(1);
    int tx = get_local_id(0), ty = get_local_id(1);
    float sum = 0.0f;
    for (int start = 0; start < n; start += 16) {
        left[ty][tx] = a[y * n + start + tx];
        right[ty][tx] = b[(start + ty) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            sum += left[ty][k] * right[k][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[y * n + x] = sum;
}
