// Arithmetic on `half` rounds after each operation.
#include "check.h"
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
constant half2 table = (half2)(0.1h, -HALF_MAX);
kernel void k(global int *out) {
    half one = out[1], big = 2048 * one;
    CHECK(big + one == big && big + 1.0f == 2049 && sizeof(one * 2) == 2 && isinf(big * big) && -one < 0 && !(one - one));
    CHECK(as_ushort(table.x) == 0x2e66 && table.y * one == -65504 && (int)(big / 3) == 682);
    half4 v = (half4)(1, 4, 9, 16) * one;
    v += sqrt(v);
    SAME(convert_int4(v), ((int4)(2, 6, 12, 20)));
    SAME(v > 6.0h, ((short4)(0, 0, -1, -1)));
    CHECK(nextafter(one, big) == 1 + 0x1p-10f && !isnormal(one * 0x1p-15h) && dot(v.xy, v.xy) == 40);
}
