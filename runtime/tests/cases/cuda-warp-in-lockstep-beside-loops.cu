// Lockstep holds in loops whose end depends on volatile memory, and before a lock.
// launch: 32 / 32
// words: 4
// expect: 0 32 18 3
extern "C" __global__ void k(int *out) {
    __shared__ volatile int row[48];
    int t = threadIdx.x, seen = 0;
    for (int round = 0; round < out[3]; round++) {
        if (row[t] == -1 && round > 5) break;
    }
    do {
        row[t] = t + 1;
        seen = row[t ^ 17];
    } while (seen > 99);
    if (t == 0) out[2] = seen;

    row[t] = 1;
    if (t < 16) row[32 + t] = 0;
    for (int step = 16; step > 0; step /= 2) row[t] += row[t + step];
    if (t == 0) {
        while (atomicCAS(out, 0, 1) != 0) {}
        out[1] = row[0];
        __threadfence();
        atomicExch(out, 0);
    }
}
