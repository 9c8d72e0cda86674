extern "C" __global__ void NAME(const float *__restrict__ a, const float *__restrict__ weights, float *__restrict__ out,
                                int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0.0f;
    for (int dy = 0; dy < 7; dy++)
        for (int dx = 0; dx < 7; dx++)
            sum += weights[dy * 7 + dx] * a[(y + dy) * (n + 6) + x + dx];
    out[y * n + x] = sum;
}
