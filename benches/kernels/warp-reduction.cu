extern "C" __global__ void NAME(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ out,
                                int n) {
    __shared__ float parts[8];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = group_sum(i < n ? a[i] * b[i] : 0.0f, parts);
    if (threadIdx.x == 0)
        out[blockIdx.x] = sum;
}
