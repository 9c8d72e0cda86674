extern "C" __global__ void NAME(const unsigned *__restrict__ a, const float *__restrict__ weights,
                                float *__restrict__ out, int n) {
    __shared__ float sums[256];
    int t = threadIdx.x, stride = gridDim.x * blockDim.x;
    sums[t] = 0.0f;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
        atomicAdd(&sums[a[i] >> 24], weights[i]);
    __syncthreads();
    atomicAdd(&out[t], sums[t]);
}
