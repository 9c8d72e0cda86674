// Atomics of each kind, on shared and on global memory.
// launch: 64 / 64
// words: 24
#define CHECK(...) do { if (!(__VA_ARGS__)) atomicCAS(out, 0, __LINE__); } while (0)
struct Cells {
    unsigned up, down, wrapped, bits, owner;
    int least, rest;
    float sum;
    half2 halves;
    __nv_bfloat16 bfloat;
    unsigned short word;
};

__device__ void update(Cells *cells, int *out) {
    int id = threadIdx.x;
    if (id == 0) *cells = Cells{};
    __syncthreads();
    atomicInc(&cells->up, 9);
    atomicDec_block(&cells->down, 9);
    atomicDec(&cells->wrapped, 0xffffffff);
    atomicXor(&cells->bits, 1u << id % 5);
    atomicMin_system(&cells->least, 10 - id);
    atomicSub(&cells->rest, 2);
    atomicAdd(&cells->sum, 0.25f);
    atomicAdd(&cells->halves, __floats2half2_rn(1, -2));
    atomicAdd(&cells->bfloat, 2.0f);
    int swaps = __syncthreads_count(atomicCAS(&cells->word, 0, id + 1) == 0);
    int firsts = __syncthreads_count(atomicExch(&cells->owner, id + 1) == 0);
    CHECK(swaps == 1 && firsts == 1);
    CHECK(cells->up == 4 && cells->down == 6 && cells->wrapped == -64u && cells->bits == 15);
    CHECK(cells->least == -53 && cells->rest == -128 && cells->sum == 16);
    CHECK(cells->halves == __floats2half2_rn(64, -128) && float(cells->bfloat) == 128);
}

extern "C" __global__ void k(int *out) {
    __shared__ Cells cells;
    update(&cells, out);
    update(reinterpret_cast<Cells *>(out + 8), out);
    CHECK(__isShared(&cells) && !__isShared(out));
    __threadfence();
    CHECK(__ldg(out + 2) == 2 && __ldcg(reinterpret_cast<int2 *>(out) + 2).y == 5);
}
