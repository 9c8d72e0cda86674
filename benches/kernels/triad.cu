extern "C" __global__ void NAME(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ out,
                                int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = a[i] + 3.0f * b[i];
}
