// The work of children.cl through CUDA's dynamic parallelism. Prints the seconds of each round: children PARENTS ROUNDS
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int WIDTH = 32;

__global__ void child(int *out, int row) { out[row * WIDTH + threadIdx.x] = row + threadIdx.x; }

__global__ void parents(int *out, int count) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < count) child<<<1, WIDTH, 0, cudaStreamFireAndForget>>>(out, row);
}

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    std::exit(1);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int count = std::atoi(argv[1]), *out;
    std::vector<int> found(count * WIDTH);
    check(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 2 * count));
    check(cudaMalloc(&out, found.size() * sizeof(int)));
    for (int round = std::atoi(argv[2]); round > 0; round--) {
        auto start = std::chrono::steady_clock::now();
        parents<<<(count + 63) / 64, 64>>>(out, count);
        check(cudaDeviceSynchronize());
        std::printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    check(cudaMemcpy(found.data(), out, found.size() * sizeof(int), cudaMemcpyDeviceToHost));
    for (int i = 0; i < count * WIDTH; i++) {
        if (found[i] == i / WIDTH + i % WIDTH) continue;
        std::fprintf(stderr, "a wrong result at %d\n", i);
        return 1;
    }
}
