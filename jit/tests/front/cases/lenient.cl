// Calls that other compilers may find ambiguous follow the rules of arithmetic.
// needs: double
#include "check.h"
const int steps[2] = {3, 4};
kernel void k(global int *out) {
    int one = out[1];
    CHECK(sizeof(sqrt(one)) == 8 && sizeof(native_sqrt(one)) == 4 && sizeof(pow(1.5f, one)) == 4);
    CHECK(max(one, 0.5f) == 1 && min(get_global_size(0), 7) == 1 && sizeof(fmax(1.0f, 0.0)) == 8);
    CHECK(mul24(get_global_size(0), steps[one]) == 4 && ((float2)(one) * 0.5).y == 0.5f);
}
