extern "C" __global__ void NAME(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ out,
                                int n) {
    __shared__ float sums[256];
    int i = blockIdx.x * blockDim.x + threadIdx.x, t = threadIdx.x;
    sums[t] = i < n ? a[i] * b[i] : 0.0f;
    for (int width = 128; width > 0; width /= 2) {
        __syncthreads();
        if (t < width)
            sums[t] += sums[t + width];
    }
    if (t == 0)
        out[blockIdx.x] = sums[0];
}
