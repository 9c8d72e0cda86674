// Declarations that a parser could pass over, so that the next best one would be taken in silence.
// needs: double
#include "check.cuh"
#include <type_traits>

constexpr int limit = 3;
struct Small { static const int size = 2; };
template <int N, std::enable_if_t<N < 4, int> = 0> __device__ int by_value(int) { return 1; }
template <int N, std::enable_if_t<N >= 4, int> = 0> __device__ int by_value(long) { return 2; }
template <class T> __device__ std::enable_if_t<T::size < 4, int> by_member(int) { return 1; }
template <class T> __device__ int by_member(long) { return 2; }
template <int size, class = void> struct Below { static const int value = 2; };
template <int size> struct Below<size, std::enable_if_t<size < 4 && limit < 9>> { static const int value = 1; };
template <int N> struct Within {
    template <class T> __device__ static std::enable_if_t<N < sizeof(T), int> f(T) { return 1; }
    __device__ static int f(double) { return 2; }
};

namespace outer {
__device__ int either(int) { return 1; }
inline namespace v1 {
struct Inner {};
__device__ int either(float) { return 2; }
template <class T> __device__ int special(T) { return 1; }
}
template <> __device__ int special(int) { return 2; }
__device__ int by_argument(Inner) { return 2; }
struct Plain {};
}
namespace other { __device__ int by_argument(outer::Plain) { return 3; } }
namespace outer { using other::by_argument; }
template <class T> __device__ int by_argument(T) { return 1; }
struct Friendly { friend __device__ int by_argument(Friendly); };

template <class T> __device__ int forwarded(T &&) { return 1; }
template <> __device__ int forwarded(int &) { return 2; }
template <class T> struct Box { static const int number; struct Lid { static const int number = 1; }; };
template <> const int Box<int>::number = 2;
template <class T> const int Box<T>::number = 1;
template <> struct Box<long>::Lid { static const int number = 2; };
namespace cuda { namespace std { template <> struct is_floating_point<Small> : true_type {}; } }

enum Flags { one = 1ull, far = one << 40 };
enum Mask { low = 0xffu, high = low << 24 };
namespace operators { __device__ int operator+(Mask, Mask) { return 100; } }

struct Index { __device__ Index(int) {} };
__device__ int from_zero(Index) { return 1; }
__device__ int from_zero(const float *) { return 2; }
struct Metres { float x; __device__ Metres(float x) : x(x) {} };
struct Pair {
    __device__ explicit operator float2() const { return {1, 2}; }
    __device__ explicit operator Metres() const { return 3; }
    __device__ operator float() const { return 4; }
};
struct Unique { Unique(const Unique &) = delete; __device__ ~Unique() { __threadfence(); } };

__device__ int later(int) { return 1; }

extern "C" __global__ void k(int *out) {
    // Outside a function, an assertion that cannot be parsed would pass as host code.
    static_assert(far == 1ull << 40 && high >> 24 == 255);
    static_assert(std::is_trivial_v<Small> && !std::is_trivial_v<Metres> && !std::is_trivially_destructible_v<Unique>);
    static_assert(std::is_constructible_v<Metres, int> && !std::is_constructible_v<int *, long>);
    static_assert(std::is_default_constructible_v<int> && !std::is_default_constructible_v<Metres>);
    static_assert(std::is_copy_constructible_v<Metres> && !std::is_copy_constructible_v<Unique>);
    static_assert(std::is_move_assignable_v<int> && !std::is_copy_assignable_v<const int>);
    static_assert(std::is_invocable_v<int (*)(int), char> && !std::is_invocable_v<int (*)(int), Small>);
    static_assert(std::is_function_v<int()> && std::is_object_v<int *> && !std::is_object_v<int &>);
    static_assert(cuda::std::is_floating_point<Small>::value && is_same<decltype(sqrt(low)), double>);

    CHECK(by_value<2>(0) == 1 && by_value<5>(0) == 2 && by_member<Small>(0) == 1);
    CHECK(Below<2>::value == 1 && Below<5>::value == 2 && Within<2>::f(0) == 1 && Within<4>::f(0) == 2);
    CHECK(outer::either(1.5f) == 2 && outer::special(0) == 2 && outer::special('a') == 1);
    CHECK(by_argument(outer::Inner()) == 2 && by_argument(outer::Plain()) == 3 && by_argument(Friendly()) == 4);
    CHECK(forwarded(out[0]) == 2 && forwarded(0) == 1 && Box<int>::number == 2 && Box<char>::number == 1);
    CHECK(Box<long>::Lid::number == 2 && Box<int>::Lid::number == 1);
    constexpr int zero = 0;
    CHECK(from_zero(zero) == 1 && from_zero(0) == 2 && from_zero(NULL) == 2);
    CHECK(float2(Pair()).y == 2 && static_cast<Metres>(Pair()).x == 3);
    using operators::operator+;
    __device__ int later(float);
    CHECK(low + high == 100 && later(1.5f) == 2);
}

__device__ int by_argument(Friendly) { return 4; }
__device__ int later(float) { return 2; }
