// Bit fields and dot products of bytes, with the extremes of their operands.
#include "check.h"
#if !cl_khr_extended_bit_ops || !cl_khr_integer_dot_product || !__opencl_c_integer_dot_product_input_4x8bit_packed
#error a macro is missing
#endif
kernel void k(global int *out) {
    uint one = out[1], zero = one - 1, x = 0x12345678 * one;
    CHECK(bitfield_insert(x, 0xfabu, 4 * one, 8 * one) == 0x12345ab8 && bitfield_insert(x, 7u, 32, zero) == x);
    CHECK(bitfield_insert(x, 7u, zero, 32 * one) == 7 && bitfield_insert((char)-1, (char)0, 7, one) == 127);
    CHECK(bitfield_extract_unsigned(x, 8, 12 * one) == 0x456 && bitfield_extract_signed(x, 3, 4 * one) == -1);
    CHECK(bitfield_extract_signed(~x, 5, zero) == 0 && bitfield_extract_signed(~x, zero, 32 * one) == -0x12345679);
    CHECK(bitfield_extract_unsigned(-1L, 23, 41 * one) == 0x1ffffffffff);
    SAME(bitfield_extract_signed((ushort2)(0x8400, 0x7c00), 10, 6 * one), ((short2)(-31, 31)));
    CHECK(bit_reverse(x) == 0x1e6a2c48 && bit_reverse((ulong)x) == 0x1e6a2c4800000000);
    SAME(bit_reverse((char3)((char)one, 6, -2)), ((char3)(-128, 96, 127)));

    uchar4 u = (uchar4)(255, 200, 0, 3) * (uchar)one;
    char4 s = (char4)(-128, 127, 5, -1) * (char)one;
    CHECK(dot(u, u) == 105034 && dot(s, s) == 32539 && dot(u, s) == -7243 && dot(s, u) == -7243);
    CHECK(dot_acc_sat(u, u, UINT_MAX - 5) == UINT_MAX && dot_acc_sat(s, s, INT_MAX) == INT_MAX);
    CHECK(dot_acc_sat(u, s, INT_MIN + 9) == INT_MIN && dot_acc_sat(s, u, 43) == -7200);
    uint a = as_uint(u), b = as_uint(s);
    CHECK(dot_4x8packed_uu_uint(a, b) == 58805 && dot_4x8packed_ss_int(a, b) == -6987);
    CHECK(dot_4x8packed_us_int(a, b) == -7243 && dot_4x8packed_su_int(a, b) == -6475);
    CHECK(dot_acc_sat_4x8packed_uu_uint(a, b, 1u << 31) == (1u << 31) + 58805);
    CHECK(dot_acc_sat_4x8packed_ss_int(a, b, -13) == -7000 && dot_acc_sat_4x8packed_us_int(a, b, INT_MIN) == INT_MIN);
    CHECK(dot_acc_sat_4x8packed_su_int(a, b, INT_MAX) == INT_MAX - 6475);
}
