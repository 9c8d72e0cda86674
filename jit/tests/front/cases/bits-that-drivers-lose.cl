// Short expressions that NVIDIA's compilers have got wrong.
#include "check.h"
kernel void k(global int *out) {
    int one = out[1];
    uint minus_nan = 0xffc00000u * one;
    CHECK(as_uint(-as_float(minus_nan)) == 0x7fc00000u && as_uint(fabs(as_float(minus_nan))) == 0x7fc00000u);
    CHECK(fmax(fmin(as_float(minus_nan), 1.0f), 0.0f) == 1 && fmin(0.5f * one, 1.0f) == 0.5f);
    CHECK((ulong)(long)(char)(7 * one) << 31 == 0x380000000ul && (ulong)(long)-one << 31 == 0xffffffff80000000ul);

    ushort halves[2] = {1, 1};
    halves[one] = as_uint(4.0f * one + 1);
    CHECK(halves[0] == 1 && halves[1] == 0);
}
