// Short expressions that NVIDIA's compilers have got wrong.
#include "check.h"
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(global int *out) {
    int one = out[1];
    uint minus_nan = 0xffc00000u * one;
    CHECK(as_uint(-as_float(minus_nan)) == 0x7fc00000u && as_uint(fabs(as_float(minus_nan))) == 0x7fc00000u);
    CHECK(fmax(fmin(as_float(minus_nan), 1.0f), 0.0f) == 1 && fmin(0.5f * one, 1.0f) == 0.5f);
    float nan = as_float(minus_nan), at_most_one = nan < 1 ? nan : 1;
    CHECK(fmax(at_most_one, 0.0f) == 1 && (at_most_one > 0 ? at_most_one : 0) == 1);
    CHECK((float)fmax(fmin((half)nan * (half)one, (half)1), (half)0) == 1);
    CHECK((ulong)(long)(char)(7 * one) << 31 == 0x380000000ul && (ulong)(long)-one << 31 == 0xffffffff80000000ul);
    CHECK((float)(uint)(short)(-one) == 0x1p32f && (float)(uint)(short)(0x10003 * one) == 3);
    CHECK((float)(ulong)(-one) == 0x1p64f && (float)(uint)((int)0x7fffff * -256 * one >> 1) == 0xc0000080u);

    ushort halves[2] = {1, 1};
    halves[one] = as_uint(4.0f * one + 1);
    CHECK(halves[0] == 1 && halves[1] == 0);
}
