extern "C" __global__ void NAME(const float *__restrict__ a, float *__restrict__ out, int n) {
    __shared__ float tile[32][33];
    int tx = threadIdx.x, ty = threadIdx.y;
    int left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (int k = 0; k < 32; k += 8)
        tile[ty + k][tx] = a[(top + ty + k) * n + left + tx];
    __syncthreads();
    for (int k = 0; k < 32; k += 8)
        out[(left + ty + k) * n + top + tx] = tile[tx][ty + k];
}
