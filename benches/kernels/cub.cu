// The problems of `benches --measure algorithms`, solved by CUB: cuda-cub LENGTH ROUNDS
// Each line has a problem's name, the checksum of its result, and the seconds of each round, between tabs.
// Temporary storage is allocated beforehand, and inputs are restored between rounds, outside the timing.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cub/cub.cuh>

using u32 = uint32_t;
using u64 = unsigned long long;

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    std::exit(1);
}

// The inputs are those of benches/src/algorithms/inputs.rs.
__device__ u64 random_bits(u64 i) {
    u64 x = (i + 1) * 0x9e3779b97f4a7c15ull;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93ull;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93ull;
    return x ^ x >> 32;
}

enum Input { WORDS, LONGS, FLOATS, SMALL_FLOATS, INDICES, RUNS };

__global__ void generate(void *to, int len, Input input) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    u64 bits = random_bits(i);
    if (input == WORDS) static_cast<u32 *>(to)[i] = u32(bits);
    if (input == LONGS) static_cast<u64 *>(to)[i] = bits;
    if (input == FLOATS) static_cast<float *>(to)[i] = float(int(u32(bits)));
    if (input == SMALL_FLOATS) static_cast<float *>(to)[i] = float(u32(bits) % 3) - 1;
    if (input == INDICES) static_cast<u32 *>(to)[i] = i;
    if (input == RUNS) static_cast<u32 *>(to)[i] = (i + u32(random_bits(i / 64)) % 16) / 16;
}

__global__ void add_checksum(const u32 *words, u64 count, u64 *sum) {
    u64 own = 0;
    for (u64 i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        own += words[i] * (2 * i + 1);
    }
    atomicAdd(sum, own);
}

static int len, rounds;

static void fill(void *to, Input input) { generate<<<(len + 255) / 256, 256>>>(to, len, input); }

template <class T> static T fetch(const T *from) {
    T value;
    check(cudaMemcpy(&value, from, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static u64 checksum(const void *words, u64 count) {
    u64 *sum;
    check(cudaMalloc(&sum, sizeof *sum));
    check(cudaMemset(sum, 0, sizeof *sum));
    add_checksum<<<256, 256>>>(static_cast<const u32 *>(words), count, sum);
    u64 result = fetch(sum);
    check(cudaFree(sum));
    return result;
}

template <class Reset, class Run, class Result>
static void measure(const char *name, Reset reset, Run run, Result result) {
    size_t bytes = 0;
    void *temporary;
    check(run(nullptr, bytes));
    check(cudaMalloc(&temporary, bytes + 1));
    for (int round = -1; round < rounds; round++) {
        reset();
        check(cudaDeviceSynchronize());
        auto start = std::chrono::steady_clock::now();
        check(run(temporary, bytes));
        check(cudaDeviceSynchronize());
        double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        if (round < 0) std::printf("%s\t%llu", name, result());
        else std::printf("\t%.9f", seconds);
    }
    std::printf("\n");
    check(cudaFree(temporary));
}

struct Xor {
    __device__ u32 operator()(u32 a, u32 b) const { return a ^ b; }
};

struct Plus {
    __device__ u32 operator()(u32 a, u32 b) const { return a + b; }
};

struct IsLow {
    __device__ bool operator()(u32 value) const { return value < 1u << 31; }
};

#define RUN(function, ...) [&](void *temporary, size_t &bytes) { return cub::function(temporary, bytes, __VA_ARGS__); }

template <class Key> static void sort_keys(const char *name, Input input, void *first, void *second) {
    cub::DoubleBuffer<Key> keys(static_cast<Key *>(first), static_cast<Key *>(second));
    measure(name, [&] { fill(keys.Current(), input); }, RUN(DeviceRadixSort::SortKeys, keys, len),
            [&] { return checksum(keys.Current(), u64(len) * sizeof(Key) / 4); });
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    len = std::atoi(argv[1]);
    rounds = std::atoi(argv[2]);
    u32 *a, *b, *c, *d;
    for (u32 **buffer : {&a, &b, &c, &d}) check(cudaMalloc(buffer, 8 * size_t(len) + 4096));
    float *floats = reinterpret_cast<float *>(a);
    auto words = [&] { fill(a, WORDS); };
    auto small_floats = [&] { fill(a, SMALL_FLOATS); };
    auto one_word = [&] { return checksum(b, 1); };
    auto in_place = [&] { return checksum(a, len); };

    sort_keys<u32>("sort u32", WORDS, a, b);
    sort_keys<float>("sort f32", FLOATS, a, b);
    sort_keys<u64>("sort u64", LONGS, a, b);
    cub::DoubleBuffer<u32> keys(a, b), values(c, d);
    measure("sort_by_key u32", [&] { fill(keys.Current(), WORDS), fill(values.Current(), INDICES); },
            RUN(DeviceRadixSort::SortPairs, keys, values, len),
            [&] { return checksum(keys.Current(), len) + checksum(values.Current(), len); });

    measure("sum u32", words, RUN(DeviceReduce::Sum, a, b, len), one_word);
    measure("sum f32", small_floats, RUN(DeviceReduce::Sum, floats, reinterpret_cast<float *>(b), len), one_word);
    measure("reduce u32", words, RUN(DeviceReduce::Reduce, a, b, len, Xor(), 0u), one_word);
    int64_t *place = reinterpret_cast<int64_t *>(c);
    measure("min u32", words, RUN(DeviceReduce::ArgMin, a, b, place, int64_t(len)),
            [&] { return checksum(b, 1) + checksum(c, 2); });

    measure("prefix_sum u32", words, RUN(DeviceScan::ExclusiveSum, a, a, len), in_place);
    measure("prefix_sum f32", small_floats, RUN(DeviceScan::ExclusiveSum, floats, floats, len), in_place);

    // Petrary returns the length of these results to the host, so the timing includes that here too.
    u32 count = 0;
    auto and_fetch_count = [&](auto run) {
        return [&, run](void *temporary, size_t &bytes) {
            cudaError_t error = run(temporary, bytes);
            if (temporary) count = fetch(d + len);
            return error;
        };
    };
    measure("filter u32", words, and_fetch_count(RUN(DeviceSelect::If, a, b, d + len, len, IsLow())),
            [&] { return checksum(b, count); });
    measure("reduce_by_key u32", [&] { fill(a, RUNS), fill(c, WORDS); },
            and_fetch_count(RUN(DeviceReduce::ReduceByKey, a, b, c, d, d + len, Plus(), len)),
            [&] { return checksum(b, count) + checksum(d, count); });

    // CUB's counts have 32 bits, and Petrary's have 64.
    measure("histogram u8", words,
            RUN(DeviceHistogram::HistogramEven, reinterpret_cast<unsigned char *>(a), b, 257, 0, 256, len), [&] {
                u64 sum = 0;
                for (u64 bin = 0; bin < 256; bin++) sum += fetch(b + bin) * (4 * bin + 1);
                return sum;
            });
}
