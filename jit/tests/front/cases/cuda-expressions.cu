// Names, overloads, references, enums, casts, lambdas, constants and pointers to functions.
// needs: double
#include "check.cuh"

__device__ int rank(int) { return 1; }
__device__ int rank(long) { return 2; }
__device__ int rank(long long) { return 3; }
__device__ int rank(double) { return 4; }
__device__ int rank(const void *) { return 5; }
__device__ int rank(bool) { return 6; }
__device__ int bound(int &) { return 1; }
__device__ int bound(const int &) { return 2; }
__device__ int bound(int &&) { return 3; }
__device__ int earlier(double) { return 1; }
__device__ int sees_earlier() { return earlier(1); }
__device__ int earlier(int) { return 2; }
__device__ int defaults(int a, int b = 20, int c = earlier(1));
__device__ int defaults(int a, int b, int c) { return a + b + c; }
__device__ int &larger(int &a, int &b) { return a > b ? a : b; }
__device__ int &bumped(int &n) { return n += 10; }

namespace outer {
namespace inner { constexpr int depth = 2; struct Tag {}; __device__ int found(Tag) { return 8; } }
inline namespace v1 { __device__ int version() { return 1; } }
namespace { const int hidden = 3; }
__device__ int defined_later();
}
__device__ int outer::defined_later() { return inner::depth + hidden; }
namespace shortcut = outer::inner;

enum Colour { red, green = 5, blue };
enum class Flags : unsigned char { none, read = 1, write = 2, both = read | write };
__device__ constexpr Flags operator|(Flags a, Flags b) { return Flags(int(a) | int(b)); }
enum Huge { huge = 1ull << 40 };

constexpr int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
struct Squares {
    int at[5];
    __device__ constexpr Squares() : at() { for (int n = 0; n < 5; n++) at[n] = n * n; }
    __device__ constexpr int operator[](int n) const { return at[n]; }
    __device__ const int *begin() const { return at; }
    __device__ const int *end() const { return at + 5; }
};
__device__ constexpr Squares squares;
__device__ const char *const names[] = {"zero", "one"};
__device__ int counter = 40;
__device__ int *counter_address = &counter;

__device__ int plus(int a, int b) { return a + b; }
template <class T> __device__ T times(T a, T b) { return a * b; }
typedef int (*Operation)(int, int);
__device__ Operation operations[] = {plus, &times<int>};
template <int (*F)(int, int)> __device__ int apply_constant(int n) { return F(n, 3); }
template <class F> __device__ int apply(F f, int n) { return f(n, 4); }

struct Scaler {
    int by;
    __device__ int scaled(int n) { return [=] { return by * n; }() + [*this]() mutable { return by = 0; }() + by; }
};

extern "C" __global__ void k(int *out) {
    int one = out[1], two = 2 * one;
    const int fixed = 3;
    CHECK(rank('a') == 1 && rank(1L) == 2 && rank(1LL) == 3 && rank(1.f) == 4 && rank(out) == 5 && rank(one < 2) == 6);
    CHECK(rank(red) == 1 && rank(huge + 0) != 1 && bound(one) == 1 && bound(fixed) == 2 && bound(one + 1) == 3);
    CHECK(sees_earlier() == 1 && defaults(one) == 23 && defaults(one, 2) == 5);
    HAS_TYPE(1ul + 1ll, unsigned long long);
    HAS_TYPE(one ? 'a' : 'b', char);
    HAS_TYPE((one), int &);
    HAS_TYPE(4000000000, long);
    HAS_TYPE(short() << 1L, int);
    HAS_TYPE("ab", const char (&)[3]);
    CHECK(sizeof(long long) == 8 && 1'000 == 1000 && 0b11 == 3 && (1ll << 40) >> 39 == 2 && (one and not false));

    int a = one, b = two;
    larger(a, b) = 7;
    (one ? a : b) += 2;
    ++bumped(a) *= 2;
    (b = 5)++;
    CHECK(a == 28 && b == 6);
    const float &converted = one;
    CHECK(converted == 1 && reinterpret_cast<const unsigned &>(converted) == 0x3f800000);
    CHECK(*const_cast<int *>(&fixed) == 3 && (size_t)(out + 1) - (size_t)out == 4 && int(2.5f * one) == 2);

    CHECK(found(shortcut::Tag()) == 8 && outer::version() == 1 && ::outer::defined_later() == 5);
    {
        using namespace outer;
        using inner::depth;
        CHECK(depth + hidden == 5);
    }
    Colour colour = Colour(one + 5);
    CHECK(colour == blue && colour + 1 == 7 && Colour::green == 5 && sizeof(Flags) == 1 && sizeof(Huge) == 8);
    switch (Flags(one) | Flags::write) {
    case Flags::read | Flags::write: break;
    default: CHECK(false);
    }
    enum { local = fixed + 1 };

    int sized[fibonacci(6) + squares[2] + local];
    CHECK(sizeof sized == 64 && fibonacci(10) == 55 && squares[one + 2] == 9 && names[one][2] == 'e');
    int sum = 0;
    for (int square : squares) sum += square;
    for (auto n : {100, 200}) sum += n;
    if (int half = sum / 2; half > 0) CHECK(half == 165);
    *counter_address += two;
    char text[8] = "hi";
    CHECK(counter == 42 && text[1] == 'i' && text[7] == 0 && ({ int n = one; n + 1; }) == 2);

    auto by_value = [=](int n) { return n + two + fixed; };
    auto by_reference = [&, step = one + 1] { return two += step; };
    auto counting = [n = 0]() mutable { return ++n; };
    auto generic = [](auto a, const auto &...rest) { return (a + ... + rest); };
    auto nested = [&](int n) { return [&] { return n * two; }(); };
    by_reference();
    counting();
    CHECK(by_value(1) == 6 && two == 4 && counting() == 2 && generic(one, 0.5, 2) == 3.5 && nested(3) == 12);
    CHECK(Scaler{3}.scaled(two) == 15);

    Operation operation = one ? operations[one] : [](int a, int b) { return a - b; };
    CHECK(operation(3, 4) == 12 && operations[one - 1](3, 4) == 7 && operation != plus && operation);
    operation = [](int a, int b) { return a - b; };
    CHECK((*operation)(3, one) == 2 && apply_constant<times<int>>(two) == 12 && apply(plus, one) == 5);
}
