// Some threads of a warp write volatile memory, and the others read it with no barrier between.
// launch: 64 / 64
// words: 65
#define CHECK(...) if (!(__VA_ARGS__)) atomicCAS(out, 0, __LINE__)
extern "C" __global__ void k(int *out) {
    __shared__ volatile int last[2], total[2], values[64];
    int t = threadIdx.x, warp = t / 32, lane = t % 32;
    if (lane == 31) last[warp] = t;
    CHECK(last[warp] == (t | 31));

    if (lane == 5) total[warp] = 0;
    atomicAdd((int *)&total[warp], t);
    CHECK(total[warp] == 496 + 1024 * warp);

    values[t] = t;
    for (int step = 16; step > 0; step /= 2) {
        if (lane < step && values[t + step] > values[t]) values[t] = values[t + step];
    }
    CHECK(values[32 * warp] == (t | 31));

    volatile int *scratch = out + 1;
    scratch[t] = -t;
    CHECK(scratch[t ^ 31] == -(t ^ 31));
}
