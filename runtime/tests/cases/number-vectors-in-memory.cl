// Vectors of halves and of bytes, which are loaded whole, beside stores that must not be overtaken.
// words: 24
#include "../../../jit/tests/front/cases/check.h"
kernel void k(global int *out) {
    int one = out[1];
    global half8 *halves = (global half8 *)(out + 8);
    halves[0] = (half8)(1, 2, 3, 4, 5, 6, 7, 8) * (half)one;
    halves[one] = halves[one - 1].s76543210 * 0.5h + halves[one - 1];
    ((global short *)halves)[1] = 0x4200;
    ((global half *)halves)[0] = one;
    SAME(halves[one], ((half8)(5, 5.5, 6, 6.5, 7, 7.5, 8, 8.5)));
    CHECK(out[7 + one] == 0x42003c00);

    global char4 *bytes = (global char4 *)(out + 16);
    bytes[0] = (char4)(1, -2, 3, -4);
    char4 early = bytes[one - 1];
    ((global char *)bytes)[one + 1] = 10;
    char4 late = bytes[one - 1];
    CHECK(dot(early, late) == 51 && dot((char4)(early.lo, late.hi), late) == 121);
    CHECK(dot(late.wzyx, as_uchar4(0x01020304 * one)) == 11);
    CHECK(dot(as_char4(0x01020304 * one).yxzw, early) == -3);
}
