extern "C" __global__ void NAME(const float *__restrict__ a, float *__restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = a[i], sums[8];
    for (int k = 0; k < 8; k++)
        sums[k] = x * k;
    for (int round = 0; round < n; round++)
        for (int k = 0; k < 8; k++)
            sums[k] = sums[k] * 0.999f + x;
    out[i] = sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}
