// Ties, signed zeros, and numbers beyond what a float counts in ones, in every lane of a wide vector.
// needs: double
// launch: 16 / 16
// words: 16
#include "../../../jit/tests/front/cases/check.h"
#define IS(a, b) (as_ulong(a) == as_ulong((double)(b)))
kernel void k(global int *out) {
    double one = out[1], odd = 1219311083 + 2 * get_global_id(0), far = odd * one + 0.5, tiny = -1e-175 * one;
    CHECK(IS(trunc(far), odd) && IS(rint(far), odd + 1) && IS(rint(far + 1), odd + 1) && IS(floor(-far), -odd - 1));
    CHECK(IS(trunc(tiny), -0.0) && IS(rint(tiny), -0.0) && IS(ceil(tiny), -0.0) && IS(floor(tiny), -1));
    CHECK(IS(rint(0.5 * one), 0) && IS(rint(0.75 * one), 1) && IS(rint(1.5 * one), 2) && IS(ceil(far), odd + 1));
    CHECK(IS(floor(one), 1) && IS(ceil(0 * one), 0) && IS(rint(0x1p52 * one - 0.5), 0x1p52) && IS(ceil(1e300 * one), 1e300));
}
