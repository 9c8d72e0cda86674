// The vector types' layouts, the overloads of the maths functions, and the standard library.
#include <type_traits>
#define CHECK(...) do { if (!(__VA_ARGS__)) atomicCAS(out, 0, __LINE__); } while (0)
template <class T> constexpr bool has(size_t size, size_t align) { return sizeof(T) == size && alignof(T) == align; }

// A program's own names hide the library's, even after a using-directive.
using namespace std;
typedef float real;
__device__ int norm(int x) { return x + 1; }

// The parameter after the comma is an lvalue, though it has no memory.
__device__ int after_comma(int *count, int value) { return ++*count, value; }

extern "C" __global__ void k(int *out) {
    // Outside a function, an assertion that cannot be parsed would pass as host code.
    static_assert(has<char3>(3, 1) && has<uchar4>(4, 4) && has<short2>(4, 4) && has<float3>(12, 4));
    static_assert(has<int2>(8, 8) && has<float4>(16, 16) && has<double4>(32, 16) && has<half2>(4, 4));
    static_assert(has<cudaExtent>(24, 8) && has<cudaPos>(24, 8) && has<cudaPitchedPtr>(32, 8));
    static_assert(std::is_same_v<thrust::binary_function<int, char, float>::result_type, float>);
    static_assert(std::is_same_v<thrust::unary_function<int, float>::argument_type, int>);
    static_assert(std::is_same_v<decltype(sqrt(2.0f)), float> && std::is_same_v<decltype(std::sqrt(2)), double>);
    static_assert(std::is_same_v<decltype(pow(2.0f, 2)), float> && std::is_same_v<decltype(pow(2.0f, 2.0)), double>);
    static_assert(std::is_same_v<decltype(min(1, 2u)), unsigned> && std::is_same_v<decltype(abs(1.0f)), float>);
    static_assert(std::is_same_v<std::decay_t<const int (&)[2]>, const int *>);
    static_assert(std::is_same<std::common_type_t<char, long, float>, float>::value);
    static_assert(std::is_same_v<cuda::std::make_unsigned_t<int64_t>, uint64_t>);
    static_assert(std::is_signed_v<float> && std::is_unsigned_v<const uint8_t> && !std::is_integral_v<half>);
    static_assert(std::is_same_v<std::make_index_sequence<3>, std::index_sequence<0, 1, 2>>);
    static_assert(std::numeric_limits<short>::min() == -32768 && std::numeric_limits<size_t>::max() == ~0ul);
    static_assert(std::numeric_limits<int>::digits10 == 9 && std::numeric_limits<double>::min_exponent10 == -307);
    static_assert(std::numeric_limits<float>::lowest() == -FLT_MAX && std::max(2, 3) == 3);

    real two = out[2];
    CHECK(norm(out[1]) == 2);
    CHECK(pow(two, 3) == 8 && fmaxf(two, NAN) == 2 && lroundf(two + 0.5f) == 3 && llrintf(two + 0.5f) == 2);
    CHECK(__saturatef(two) == 1 && __saturatef(two * NAN) == 0 && __expf(two * -INFINITY) == 0);
    CHECK(isnan(__expf(two * NAN)) && ilogbf(two * NAN) == INT_MIN && fabsf(__logf(two) - 0.693147f) < 1e-5f);
    CHECK(after_comma(out + 7, out[5]) == 5 && out[7] == 8);
    int exponent;
    CHECK(frexpf(two * 3, &exponent) == 0.75f && exponent == 3);

    std::array<int, 3> values = {3, out[1], 2};
    std::swap(values[0], values.back());
    int digits = 0;
    for (int value : values) digits = digits * 10 + value;
    CHECK(digits == 213 && std::clamp(digits, 0, 100) == 100 && std::min({3, out[1], 2}) == 1);
    CHECK(std::make_pair(1, two) < std::make_pair(1, 3.0f));

    std::complex<float> z(two + 1, 4);
    CHECK(z * std::conj(z) == 25.0f && std::abs(z / z - 1.0f) < 1e-6f);
    CHECK(thrust::abs(std::sqrt(z) - thrust::complex<float>(2, 1)) < 1e-6f);
    CHECK(cuCimagf(cuCmulf(make_cuComplex(two, 1), make_cuComplex(3, 4))) == 11);

    CHECK(conj(complex<float>(1, two)).imag() == -2 && values.at(out[2]) == 3);
    CHECK(fpclassify(two) == FP_NORMAL && std::fpclassify(two - 2) == FP_ZERO && fpclassify(two * NAN) == FP_NAN);
    volatile half kept[2];
    kept[out[1]] = half(two);
    half back = kept[1];
    back = __half_raw(back);
    CHECK(float(back) == 2);

    asm volatile("" ::: "memory");
    CHECK(__builtin_bit_cast(unsigned, two) == 0x40000000);

    char text[4];
    memset(text, 'a', out[4]);
    memcpy(text + 1, "bc", out[2]);
    CHECK(memcmp(text, "abca", 4) == 0 && memcmp(text, "abd", 3) < 0);
}
