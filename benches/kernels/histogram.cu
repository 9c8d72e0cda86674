extern "C" __global__ void NAME(const unsigned *__restrict__ a, unsigned *__restrict__ out, int n) {
    __shared__ unsigned counts[256];
    int t = threadIdx.x, stride = gridDim.x * blockDim.x;
    counts[t] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
        atomicAdd(&counts[a[i] >> 24], 1);
    __syncthreads();
    atomicAdd(&out[t], counts[t]);
}
