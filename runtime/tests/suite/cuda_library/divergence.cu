// Warp functions that only some threads reach.
#define CHECK(...) do { if (!(__VA_ARGS__)) atomicCAS(out, 0, __LINE__); } while (0)
namespace cg = cooperative_groups;

__device__ int sum_in(cg::thread_group group, int *board, int value) {
    board[group.thread_rank()] = value;
    group.sync();
    int sum = 0;
    for (unsigned rank = 0; rank < group.size(); rank++) sum += board[rank];
    cg::sync(group);
    return sum;
}

extern "C" __global__ void k(int *out) {
    __shared__ int board[64];
    int rank = threadIdx.x, lane = rank % 32, first = rank / 8 * 8;
    cg::thread_block block = cg::this_thread_block();
    CHECK(sum_in(block, board, rank) == 2016);
    CHECK(sum_in(cg::tiled_partition<8>(block), board + first, rank) == 8 * first + 28);
    CHECK(sum_in(cg::tiled_partition(block, 8), board + first, 2) == 16);
    CHECK(__reduce_add_sync(lane < 16 ? 0xffff : 0xffff0000, lane) == (lane < 16 ? 120 : 376));
    auto thirds = cg::labeled_partition(cg::tiled_partition<32>(block), lane % 3);
    CHECK(cg::reduce(thirds, 1, cg::plus<int>()) == (lane % 3 == 2 ? 10 : 11));
    if (lane % 4 == 1) {
        CHECK(__activemask() == 0x22222222);
        CHECK(__reduce_or_sync(0x22222222, 1u << lane) == 0x22222222);
        cg::coalesced_group active = cg::coalesced_threads();
        CHECK(active.size() == 8 && active.thread_rank() == lane / 4);
        CHECK(active.shfl(lane, 2) == 9 && active.shfl_up(lane, 1) == max(lane - 4, 1));
        CHECK(active.ballot(lane > 16) == 0xf0);
        CHECK(cg::reduce(active, lane, cg::plus<int>()) == 120);
    }
    atomicAdd(out + 1, 1);
}
