// Host code of every kind stands beside the kernel, and none of it is read.
#include <cuda_runtime.h>
#include <iostream>
#include <map>
#include <vector>
#include "check.cuh"
using namespace std;
using std::cout;

template <class T> class Logger final : public std::basic_ostream<T>, virtual private Unknown<T, (1 > 2)> {
public:
    Logger() try : std::basic_ostream<T>(nullptr), names{{"a", 1}} {} catch (...) { throw; }
    virtual ~Logger() noexcept override = default;
    template <class U> friend Logger &operator<<(Logger &, const U &);
    void *operator new[](std::size_t);
    int (Logger::*member)(int) const = nullptr;
private:
    std::map<std::string, std::vector<int>> names;
};
EXPORT_FROM_LIBRARY(Logger<char>)
static std::map<int, std::pair<int, int>> table = {{1, {2, 3}}}, other;
auto timer = [](auto &&run) -> double { return run(), 1'000.0; };
const char *raw = R"({ unbalanced ")";
static_assert(sizeof(std::string) > 0, "only the host knows");
extern "C" { int c_function(FILE *, ...); }

struct Settings {
    int scale;
    Settings(const std::string &text) : scale(std::stoi(text)) {}
    __host__ __device__ Settings(int scale) : scale(scale) {}
    void print(std::ostream &out) const { out << scale << std::endl; }
    __host__ __device__ int scaled(int n) const {
#ifdef __CUDA_ARCH__
        return n * scale;
#else
        return std::rand();
#endif
    }
};
const int tile = 4;
const int from_host = std::rand();
float host_table[tile];
int twice(const std::vector<int> &all) { return 2 * all.size(); }
__device__ int twice(int n) { return 2 * n; }
__device__ int never_reached(int *p) { asm("trap;"); delete p; return tex1Dfetch(missing, 0); }

extern "C" __global__ void k(int *out) {
    CHECK(Settings(tile).scaled(twice(out[1])) == 8 && sizeof host_table == 16);
}

int main(int argc, char **argv) try {
    thrust::device_vector<int> out(8);
    k<<<dim3(1), 1, 0, cudaStreamPerThread>>>(thrust::raw_pointer_cast(out.data()));
    cout << out[0] << endl;
} catch (const std::exception &error) {
    return 1;
}
