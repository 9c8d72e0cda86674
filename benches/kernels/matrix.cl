// The product of two square matrices, through tiles in local memory.
#define TILE 16

kernel void NAME(global const float *a, global const float *b, global float *out, int n) {
    local float left[TILE][TILE], right[TILE][TILE];
    int x = get_global_id(0), y = get_global_id(1), tx = get_local_id(0), ty = get_local_id(1);
    float sum = 0.0f;
    for (int start = 0; start < n; start += TILE) {
        left[ty][tx] = a[y * n + start + tx];
        right[ty][tx] = b[(start + ty) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            sum += left[ty][k] * right[k][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[y * n + x] = sum;
}
