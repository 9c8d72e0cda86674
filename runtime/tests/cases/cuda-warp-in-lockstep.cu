// The threads of a warp exchange values through volatile shared memory, with no barrier.
// launch: 64 / 64
// words: 3
// expect: 496 1520 55
__device__ int scan(volatile int *row, int lane) {
    for (int step = 1; step < 32; step *= 2) row[lane] += row[lane - step];
    return row[lane];
}

extern "C" __global__ void k(int *out) {
    __shared__ int rows[2][48];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    if (lane < 16) rows[warp][lane] = 0;
    rows[warp][16 + lane] = threadIdx.x;
    __syncthreads();
    int sum = scan(rows[warp] + 16, lane);
    if (lane == 31) out[warp] = sum;
    if (threadIdx.x == 10) out[2] = sum;
}
