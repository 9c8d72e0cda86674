// The axes and the diagonals are exact in half turns.
#include "check.h"
kernel void k(global int *out) {
    float one = out[1], zero = out[0], far = one * INFINITY;
    CHECK(atan2pi(one, -zero) == 0.5f && atan2pi(-one, zero) == -0.5f && atan2pi(zero, -one) == 1 && atanpi(-far) == -0.5f);
    CHECK(atan2pi(far, far) == 0.25f && atan2pi(-far, -far) == -0.75f && atan2pi(far, one) == 0.5f && atanpi(one) == 0.25f);
}
