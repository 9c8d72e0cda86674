extern "C" __global__ void NAME(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ out,
                                int n) {
    __shared__ __align__(16) float left[16][68], right[16][64];
    int tx = threadIdx.x, ty = threadIdx.y;
    int x = blockIdx.x * 64, y = blockIdx.y * 64;
    float sums[4][4];
    for (int r = 0; r < 4; r++)
        for (int c = 0; c < 4; c++)
            sums[r][c] = 0.0f;
    for (int start = 0; start < n; start += 16) {
        for (int part = 0; part < 64; part += 16) {
            left[tx][ty + part] = a[(y + ty + part) * n + start + tx];
            right[ty][tx + part] = b[(start + ty) * n + x + tx + part];
        }
        __syncthreads();
        for (int k = 0; k < 16; k++)
            for (int r = 0; r < 4; r++)
                for (int c = 0; c < 4; c++)
                    sums[r][c] += left[k][ty * 4 + r] * right[k][tx * 4 + c];
        __syncthreads();
    }
    for (int r = 0; r < 4; r++)
        for (int c = 0; c < 4; c++)
            out[(y + ty * 4 + r) * n + x + tx * 4 + c] = sums[r][c];
}
