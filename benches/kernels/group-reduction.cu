extern "C" __global__ void NAME(const float *__restrict__ a, float *__restrict__ out, int n) {
    __shared__ float parts[8];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = group_sum(a[i], parts) * n;
}
