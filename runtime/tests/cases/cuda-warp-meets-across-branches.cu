// The threads in the branches of an `if` meet at the same call in each.
// launch: 64 / 64
// words: 65
#define CHECK(...) if (!(__VA_ARGS__)) atomicCAS(out, 0, __LINE__)
extern "C" __global__ void k(int *out) {
    __shared__ int row[64];
    int t = threadIdx.x, found;
    if (t % 2) {
        int *own = out + 1 + t;
        row[t] = *own;
        __syncwarp();
        found = row[t ^ 1] + __shfl_xor_sync(~0u, *own * 100, 1);
    } else {
        int twice = out[1 + t] * 2;
        row[t] = twice;
        __syncwarp();
        found = __shfl_xor_sync(~0u, twice * 1000, 1) - row[t ^ 1] + twice;
    }
    CHECK(found == (t % 2 ? 2 * t + 2000 * t : 99 * (t + 2) + 2 * (t + 1)));

    if (t % 3 == 0) found = __shfl_sync(~0u, 7.5f, 1) * 2;
    else if (t % 3 == 1) found = __shfl_sync(~0u, t + 0.5f, 2) * 4;
    else found = __shfl_sync(~0u, -1.0f, 0) * __popc(__activemask() & 7);
    if (t < 3) CHECK(found == (t == 0 ? 3 : t == 1 ? -4 : 7));
}
