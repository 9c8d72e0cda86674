extern "C" __global__ void NAME(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ out,
                                int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int i = y * n + x;
    float value = a[i];
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        value = 0.25f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]) + b[i];
    out[i] = value;
}
