extern "C" __global__ void NAME(const unsigned *__restrict__ a, unsigned *__restrict__ out, int n) {
    __shared__ unsigned totals[8];
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    unsigned sum = i < n ? a[i] : 0;
    for (int back = 1; back < 32; back *= 2) {
        unsigned earlier = __shfl_up_sync(~0u, sum, back);
        if (lane >= back)
            sum += earlier;
    }
    if (lane == 31)
        totals[warp] = sum;
    __syncthreads();
    unsigned before = lane < warp ? totals[lane] : 0;
#if __CUDA_ARCH__ >= 800
    before = __reduce_add_sync(~0u, before);
#else
    for (int apart = 16; apart > 0; apart /= 2)
        before += __shfl_xor_sync(~0u, before, apart);
#endif
    if (i < n)
        out[i] = sum + before;
}
