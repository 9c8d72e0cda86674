// Programs that are older than the extensions define functions and types of the same names.
// options: -cl-std=CL2.0
#include "../../../jit/tests/front/cases/check.h"
typedef struct { int word; } atomic_half;
uint bit_reverse(uint x, int bits) { return x + bits; }
uint bitfield_insert(uint base, uint field, uint offset, uint count) { return base; }
kernel void k(global int *out) {
    atomic_half own = { out[1] };
    CHECK(bit_reverse(own.word, 2) == 3 && bitfield_insert(own.word, 3, 4, 2) == 1);
}
