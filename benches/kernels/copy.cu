extern "C" __global__ void NAME(const float4 *__restrict__ a, float4 *__restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = a[i];
}
