extern "C" __global__ void NAME(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ out,
                                int n) {
    __shared__ float left[16][16], right[16][16];
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int tx = threadIdx.x, ty = threadIdx.y;
    float sum = 0.0f;
    for (int start = 0; start < n; start += 16) {
        left[ty][tx] = a[y * n + start + tx];
        right[ty][tx] = b[(start + ty) * n + x];
        __syncthreads();
        for (int k = 0; k < 16; k++)
            sum += left[ty][k] * right[k][tx];
        __syncthreads();
    }
    out[y * n + x] = sum;
}
