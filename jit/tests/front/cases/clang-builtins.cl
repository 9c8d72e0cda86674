// The `__builtin_*` functions of GCC and clang.
#include "check.h"
constant uint swapped = __builtin_bswap32(0x01020304);
kernel void k(global int *out) {
    int one = out[1];
    CHECK(swapped == 0x04030201 && __builtin_bswap16(0x1233 + one) == 0x3412);
    CHECK(__builtin_bswap64(0x0102030405060707UL + one) == 0x0807060504030201UL);
    CHECK(__builtin_bitreverse8(one + 2) == 0xc0 && __builtin_bitreverse32(one * 6) == 0x60000000);
    CHECK(__builtin_bitreverse64(one) == 1UL << 63 && __builtin_rotateleft8(0x81, one) == 3);
    CHECK(__builtin_rotateright16(3, one) == 0x8001 && __builtin_rotateright64(one, 68) == 1UL << 60);
    CHECK(__builtin_clz(one) == 31 && __builtin_clzs(one) == 15 && __builtin_ctzll((ulong)one << 40) == 40);
    CHECK(__builtin_parity(7 * one) == 1 && __builtin_parityl(-one) == 0 && __builtin_labs(-(1L << 40) * one) == 1L << 40);
    CHECK(__builtin_ffs(one - 1) == 0 && __builtin_ffs(8 * one) == 4 && __builtin_clrsb(-one) == 31 && __builtin_clrsbl(one) == 62);

    int i;
    uint u;
    long l;
    ulong ul;
    char c;
    CHECK(__builtin_add_overflow(INT_MAX, one, &i) && i == INT_MIN);
    CHECK(!__builtin_add_overflow(INT_MAX, one, &u) && u == 0x80000000);
    CHECK(!__builtin_add_overflow(-one, 1u, &u) && u == 0);
    CHECK(__builtin_sub_overflow(0, one, &u) && u == UINT_MAX);
    CHECK(!__builtin_sub_overflow(0u, (uint)one, &c) && c == -1);
    CHECK(__builtin_mul_overflow(64, 2 * one, &c) && !__builtin_mul_overflow(64, -2 * one, &c) && c == -128);
    CHECK(__builtin_mul_overflow(LONG_MIN, -one, &l) && !__builtin_mul_overflow(LONG_MIN, -one, &ul) && ul == 1UL << 63);
    CHECK(__builtin_mul_overflow(ULONG_MAX, ULONG_MAX * one, &ul) && ul == 1);
    CHECK(!__builtin_mul_overflow(UINT_MAX, UINT_MAX * one, &ul) && ul == 0xfffffffe00000001UL);
    CHECK(__builtin_uadd_overflow(-one, 1, &u) && !__builtin_ssubl_overflow(INT_MIN, one, &l) && l == INT_MIN - 1L);
    CHECK(__builtin_addc(UINT_MAX, 0, one, &u) == 0 && u == 1 && __builtin_subcl(5, 4, one, &ul) == 0 && ul == 0);

    float f = one;
    uchar bytes[8];
    __builtin_memcpy(&u, &f, sizeof u);
    CHECK(u == 0x3f800000 && __builtin_memset(bytes, 7, 7 + one) == bytes && bytes[7] == 7);
    __builtin_memcpy(bytes + 1, out + 2, 4 + one);
    CHECK(bytes[0] == 7 && bytes[1] == 2 && bytes[2] == 0 && bytes[5] == 3 && bytes[6] == 7);
    uchar row[5] = {1, 2, 3, 4, 5};
    CHECK(__builtin_memmove(row + one, row, 3) == row + 1 && row[1] == 1 && row[2] == 2 && row[3] == 3 && row[4] == 5);
    __builtin_memmove(row, row + 2, 2 + one);
    CHECK(row[0] == 2 && row[1] == 3 && row[2] == 5 && row[3] == 3);
    __builtin_memmove(row, "ab", one);
    CHECK(row[0] == 'a' && row[1] == 3);
    i = 0;
    CHECK(__builtin_expect(one, i++) == 1 && __builtin_assume_aligned(row, 1, i++) == row && i == 2);

    int2 pair = (int2)(one, 2);
    SAME(__builtin_shufflevector(pair, (i = 0, pair + 10), 3, 0, 1, 2), (int4)(12, 1, 2, 11));
    SAME(__builtin_elementwise_abs(-pair), pair);
    CHECK(__builtin_elementwise_max(f, 2.5f) == 2.5f && sizeof(__builtin_fmaxf(f, 2.0)) == 4);
    CHECK(__builtin_nearbyintf(2.5f * f) == 2 && __builtin_scalbnf(f, 3) == 8 && !__builtin_isnan(f));
    __builtin_nontemporal_store(9, out + 7);
    __builtin_prefetch(out + 7);
    CHECK(__builtin_nontemporal_load((global int *)__builtin_assume_aligned(out + 7, 4)) == 9);
    CHECK(__builtin_expect_with_probability(one, 1, 0.5f) && __builtin_LINE() == __LINE__);
    CHECK(__has_builtin(__builtin_bswap32) && !__has_builtin(__builtin_wibble) && !__is_identifier(int));
}
