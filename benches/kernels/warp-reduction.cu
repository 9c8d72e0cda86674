__device__ float warp_sum(float x) {
    for (int apart = 16; apart > 0; apart /= 2)
        x = x + __shfl_xor_sync(~0u, x, apart);
    return x;
}

__device__ float group_sum(float x, float *parts) {
    x = warp_sum(x);
    if (threadIdx.x % 32 == 0)
        parts[threadIdx.x / 32] = x;
    __syncthreads();
    return warp_sum(threadIdx.x % 32 < 8 ? parts[threadIdx.x % 32] : 0.0f);
}

extern "C" __global__ void NAME(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ out,
                                int n) {
    __shared__ float parts[8];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = group_sum(i < n ? a[i] * b[i] : 0.0f, parts);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum;
}
