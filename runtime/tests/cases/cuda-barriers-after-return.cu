// A barrier does not wait for threads that have returned, and one warp may shuffle without the others.
// launch: 256 / 128
// words: 8
// expect: 8128 11772 496 4592 21 12 300 300
__device__ int warp_sum(int value) {
    for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(~0u, value, step);
    return value;
}

extern "C" __global__ void k(int *out) {
    __shared__ int parts[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    parts[t] = i < 200 ? i : 0;
    __syncthreads();
    if (t < 32) {
        int sum = warp_sum(parts[t]);
        if (t == 0) out[2 + blockIdx.x] = sum;
    }
    if (i >= 200) return;
    int voters = __syncthreads_count(t % 6 == 3);
    if (t == 0) out[4 + blockIdx.x] = voters;
    switch (t / 32) {
    case 0:
        if (__popc(__ballot_sync(~0u, t < 3)) == 3 && t == 0) out[6 + blockIdx.x] = 300;
        break;
    case 1: __syncwarp(); break;
    }
    for (int step = 64; step > 0; step /= 2) {
        if (t >= step) return;
        parts[t] += parts[t + step];
        __syncthreads();
    }
    out[blockIdx.x] = parts[0];
}
