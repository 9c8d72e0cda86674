// Shuffles in every width, votes with partial masks, matches, reductions, and votes of the block.
#define CHECK(...) do { if (!(__VA_ARGS__)) atomicCAS(out, 0, __LINE__); } while (0)
extern "C" __global__ void k(int *out) {
    const unsigned all = 0xffffffff;
    const int lane = threadIdx.x % 32;
    for (int width = blockDim.y; width <= 32; width *= 2) {
        int place = lane % width;
        for (int n = 0; n < 40; n += 3) {
            int low = n % 32;
            CHECK(__shfl_sync(all, lane, n, width) == lane - place + n % width);
            CHECK(__shfl_up_sync(all, lane, n, width) == (low <= place ? lane - low : lane));
            CHECK(__shfl_down_sync(all, lane, n, width) == (place + low < width ? lane + low : lane));
            // `xor` may read an earlier segment, but not a later one.
            CHECK(__shfl_xor_sync(all, lane, n, width) == ((lane ^ low) / width <= lane / width ? lane ^ low : lane));
        }
    }
    CHECK(__shfl_sync(all, lane, -1) == 31);
    CHECK(__shfl_xor_sync(all, (long long)lane << 40, 5) == (long long)(lane ^ 5) << 40);
    CHECK(__shfl_down(lane * 0.5f, 2, 8) == (lane % 8 < 6 ? lane + 2 : lane) * 0.5f);
    half2 pair = __shfl_sync(all, __floats2half2_rn(lane, -lane), 7);
    CHECK(float(pair.x) == 7 && float(pair.y) == -7);

    unsigned own_half = lane < 16 ? 0xffff : 0xffff0000;
    CHECK(__ballot_sync(own_half, lane % 4 == 0) == (0x11111111 & own_half));
    CHECK(__any_sync(own_half, lane == 3) == (lane < 16));
    CHECK(__all_sync(own_half, lane != 3) == (lane >= 16));
    CHECK(__uni_sync(own_half, lane > 3) == (lane >= 16));
    CHECK(__reduce_min_sync(all, 5 - lane) == -26);
    CHECK(__reduce_min_sync(all, unsigned(5 - lane)) == 0);
    CHECK(__match_any_sync(all, lane % 3) == 0x49249249u << lane % 3);
    CHECK(__match_any_sync(all, lane < 8 ? 0.0f : -0.0f) == (lane < 8 ? 0xffu : ~0xffu));
    int are_all_same;
    CHECK(__match_all_sync(own_half, lane / 20, &are_all_same) == (lane < 16 ? own_half : 0));
    CHECK(are_all_same == (lane < 16));

    __shared__ int board[64];
    board[threadIdx.x] = lane;
    __syncwarp();
    CHECK(board[threadIdx.x ^ 1] == (lane ^ 1));
    CHECK(__syncthreads_count(threadIdx.x % 5) == 51);
    CHECK(board[63 - threadIdx.x] == 31 - lane);
    CHECK(__syncthreads_or(threadIdx.x == 40) && !__syncthreads_and(threadIdx.x != 40));
    CHECK(__syncthreads_and(-1) && !__syncthreads_or(0));
    atomicAdd(out + 1, 1);
}
