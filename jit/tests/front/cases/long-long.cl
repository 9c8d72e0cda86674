// `long long` has 128 bits, as in clang.
// words: 8
#include "check.h"

typedef unsigned long long u128;
#define WORDS(high, low) ((u128)(high) << 64 | (low))
#define IS(type, value) _Generic((value), type: 1, default: 0)

_Static_assert(sizeof(long long) == 16 && _Alignof(u128) == 16 && vec_step(u128) == 1, "");
_Static_assert(IS(long long, 1LL) && IS(u128, 1llu) && IS(long long, 0xffffffffffffffffLL), "");
_Static_assert(IS(ulong, 0xffffffffffffffff) && IS(long long, 9223372036854775808), "");
_Static_assert(IS(long long, 1ul + 1ll) && IS(u128, 1ll + 1ull) && IS(float, 1ll + 1.f), "");
_Static_assert(IS(int, 1 << 2ll) && IS(int, 1ll < 2) && IS(long long, 1 ? 1u : 1ll), "");
_Static_assert(0x10000000000000000 / 3 == 0x5555555555555555 && -1ULL >> 127 == 1, "");
_Static_assert(__SIZEOF_LONG_LONG__ == 16 && __LONG_LONG_MAX__ == ~0ULL >> 1, "");
#if ~0u >> 127 != 1 || (1 << 100) / (1 << 98) != 4 || -7 / 2 != -3 || 0xffffffffffffffff < 0
#error the conditions have 128 bits too
#endif

enum { BIT = 1ULL << 40 };
typedef struct { char tag; long long value; } Tagged;
_Static_assert(sizeof(Tagged) == 32 && __builtin_offsetof(Tagged, value) == 16, "");

constant u128 TABLE[] = {1, -1, 1ULL << 100, 1e30f, [5] = WORDS(2, 3)};
constant u128 SUM = TABLE[2] + TABLE[5];
constant ulong HASHES[2LL] = {0x9e3779b97f4a7c15ULL, 0x1ffffffffffffffffULL};

__attribute__((noinline)) u128 multiply_modulo(u128 a, u128 b, u128 modulus) {
    return a * b % modulus;
}

int small_cases(long long x) {
    switch (x) {
    case -1: return 1;
    case 0: x++;
    case 2 ... 4: return x + 10;
    }
    return 0;
}

int large_cases(u128 x) {
    switch (x) {
    case 1: return 1;
    case WORDS(1, 1): return 2;
    case -1: return 3;
    default: return 4;
    }
}

kernel void k(global int *out) {
    int one = out[1];
    ulong ones = -one;
    u128 big = (u128)ones * ones;
    long long minus = -one;

    CHECK(big == WORDS(-2ul, 1) && big + ones + ones == ~0ULL && big - 2 == WORDS(-3ul, -1ul));
    CHECK((long long)(long)ones * 5 >> 64 == -1 && minus * minus == 1 && -minus == 1);
    CHECK(big / ones == ones && (big + 5) % ones == 5 && big / (big >> 3) == 8);
    CHECK((minus << 100) / 3 == -0x5555555555555555555555555 && (minus << 100) % 3 == -1);
    CHECK(LONG_MIN * (long long)one / minus == 1ULL << 63);
    CHECK(multiply_modulo(ones, ones, ones - 58) == 58 * 58);
    CHECK(1ULL << 64 * one == WORDS(1, 0) && big >> 129 * one == big >> 1 && one << 3LL == 8);
    CHECK(minus < 0 && minus < ones && !(minus < 0ULL) && big > ones && big >= big && ones > 5LL);
    CHECK(-one < 0LL && -one > 0ULL && -one != 0xffffffffffffffffLL && -one == -1ULL);
    CHECK(big << 64 && !(big << 127 << 1) && (bool)(big << 64) && (int)(big << 64) == 0);
    CHECK((one ? big : 0) == big && (out[0] ? out[2] : big) == big && (big ?: 1) == big);

    CHECK((float)(WORDS(0x1000001, 0) + one) == 0x1.000002p88f && (float)(minus << 127) == -0x1p127f);
    CHECK((u128)(0x1p100f * one) == TABLE[2] && (long long)(-2.5f * one) == -2 && 2LL * .5f == one);
    CHECK(fabs((float)(big >> 2)) == 0x1p126f);

    u128 x = ones;
    CHECK(x++ == ones && x == WORDS(1, 0) && --x == ones && (x <<= 4) >> 64 == 15);
    x /= 16, x ^= 1, x *= 2.f;
    ulong narrow = 7;
    narrow += big;
    CHECK(x == WORDS(2, 0) && narrow == 8);

    CHECK(TABLE[one] == -1 && TABLE[3 * one] == (u128)1e30f && !TABLE[4] && SUM == WORDS(1ul << 36 | 2, 3));
    CHECK(HASHES[one] == ones && BIT == 1ul << 40);
    const long long count = 3;
    Tagged list[count] = {{1, minus}, [2].value = big};
    Tagged copy = list[2 * one];
    CHECK(copy.value == big && list[minus + 1].value == -1 && (list + count)[minus * 2].value == 0);
    union { u128 whole; ulong words[2]; } parts = {big};
    CHECK(parts.words[one] == -2ul);
    local long long shared[2];
    shared[one] = minus;
    global u128 *stored = (global u128 *)(out + 4LL);
    *stored = shared[1] + 3;
    CHECK(out[4] == 2 && out[7] == 0 && stored != 0LL && (global u128 *)(u128)stored == stored);

    CHECK(small_cases(minus) == 1 && small_cases(ones) == 0 && small_cases(minus + 1) == 11);
    CHECK(small_cases(3 * one) == 13 && small_cases(WORDS(one, 3)) == 0 && small_cases(one) == 0);
    CHECK(large_cases(one) == 1 && large_cases(WORDS(one, 1)) == 2 && large_cases(minus) == 3);
    CHECK(large_cases(ones) == 4 && large_cases(one - 1) == 4);

    CHECK(__builtin_clzll(one) == 127 && __builtin_ctzll(big - 1) == 65 && __builtin_popcountll(minus) == 128);
    CHECK(__builtin_ffsll(big - 1) == 66 && !__builtin_ffsll(minus + 1) && __builtin_parityll(big - 1));
    CHECK(__builtin_clrsbll(minus) == 127 && __builtin_llabs(minus << 80) == 1LL << 80);
    CHECK(rotate(ones - 1, 1ULL) == -3ul && max(ones, 2ULL) == ones && mul_hi(ones, 4ULL) == 3);
    CHECK(__builtin_mul_overflow(ones, 2ULL, &narrow) && narrow == -2ul);
    SAME(as_ulong2(big), (ulong2)(1, -2ul));
    SAME((ulong2)(big, 3LL) << 1LL, (ulong2)(2, 6));
}
