extern "C" __global__ void NAME(const unsigned *__restrict__ a, unsigned *__restrict__ out, int n) {
    __shared__ unsigned rows[2][256];
    int i = blockIdx.x * blockDim.x + threadIdx.x, t = threadIdx.x, row = 0;
    unsigned sum = i < n ? a[i] : 0;
    for (int back = 1; back < 256; back *= 2, row ^= 1) {
        rows[row][t] = sum;
        __syncthreads();
        if (t >= back)
            sum += rows[row][t - back];
    }
    if (i < n)
        out[i] = sum;
}
