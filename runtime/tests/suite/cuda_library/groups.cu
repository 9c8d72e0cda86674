// Cooperative groups: the block, its tiles and the grid's indices. Then CUB.
#include <cooperative_groups.h>
#define CHECK(...) do { if (!(__VA_ARGS__)) atomicCAS(out, 0, __LINE__); } while (0)
namespace cg = cooperative_groups;

extern "C" __global__ void k(int *out) {
    cg::thread_block block = cg::this_thread_block();
    int rank = block.thread_rank();
    CHECK(rank == threadIdx.y * 16 + threadIdx.x && block.size() == 64);
    CHECK(cg::this_grid().thread_rank() == blockIdx.x * 64 + rank && cg::this_grid().size() == 128);

    cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
    int first = rank / 8 * 8;
    CHECK(tile.thread_rank() == rank % 8 && tile.meta_group_rank() == rank / 8 && tile.meta_group_size() == 8);
    CHECK(tile.shfl(rank, 3) == first + 3);
    CHECK(tile.shfl_down(make_int3(0, 1, rank), 1).z == min(rank + 1, first + 7));
    CHECK(tile.ballot(rank % 2) == 0xaa);
    CHECK(tile.any(rank == 9) == (first == 8));
    CHECK(cg::reduce(tile, rank, cg::greater<int>()) == first + 7);
    CHECK(cg::reduce(cg::tiled_partition<32>(block), 0.5f, cg::plus<float>()) == 16);
    CHECK(cg::inclusive_scan(tile, 2) == rank % 8 * 2 + 2);
    CHECK(cg::exclusive_scan(tile, 2) == rank % 8 * 2);

    int lane = rank % 32;
    cg::coalesced_group thirds = cg::labeled_partition(cg::tiled_partition<32>(block), lane % 3);
    CHECK(thirds.thread_rank() == lane / 3 && thirds.meta_group_rank() == lane % 3 && thirds.meta_group_size() == 3);

    // CUB's reductions and scans. `Last` is not commutative.
    struct Last { __device__ int operator()(int a, int b) const { return b < 0 ? a : b; } };
    typedef cub::BlockReduce<int, 16, cub::BLOCK_REDUCE_RAKING, 4> Reduce;
    typedef cub::BlockScan<int, 16, cub::BLOCK_SCAN_WARP_SCANS, 4> Scan;
    __shared__ union { Reduce::TempStorage reduce; Scan::TempStorage scan; } storage;
    int sum = Reduce(storage.reduce).Sum(rank, 40);
    int last = Reduce().Reduce(rank < 50 ? rank : -1, Last());
    CHECK(rank != 0 || (sum == 780 && last == 49));
    __syncthreads();
    int items[2] = {1, rank}, total;
    Scan(storage.scan).ExclusiveSum(items, items, total);
    CHECK(items[0] == rank * (rank + 1) / 2 && items[1] == items[0] + 1 && total == 2080);
    __syncthreads();
    Scan(storage.scan).InclusiveScan(rank % 10 ? -1 : rank, last, Last());
    CHECK(last == rank / 10 * 10);
    __syncthreads();
    auto prefix = [](int all) { return all * 100; };
    Scan(storage.scan).ExclusiveScan(1, sum, cub::Sum(), prefix);
    CHECK(sum == 6400 + rank);
    typedef cub::KeyValuePair<int, float> Pair;
    cub::WarpReduce<Pair, 8>::TempStorage none;
    Pair best = cub::WarpReduce<Pair, 8>(none).Reduce(Pair(rank, rank % 4), cub::ArgMax());
    CHECK(rank != first || best.key == first + 3);
    cg::invoke_one(cg::tiled_partition<8>(block), [out](int count) { atomicAdd(out + 1, count); }, 8);
}
