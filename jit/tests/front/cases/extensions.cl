// The habits of GCC and clang.
#include "check.h"
#define SWAP(a, b) ({ __typeof__(a) kept = a; a = b; b = kept; })
#define KIND(x) _Generic((x), int: 1, float: 2, default: 3)
typedef float Triple __attribute__((ext_vector_type(3)));
typedef struct { int a, b; } Two;
int __attribute__((overloadable)) which(int x) { return 1; }
int __attribute__((overloadable)) which(float x) { return 2; }
int __attribute__((overloadable)) which(global int *x) { return 3; }
int __attribute__((overloadable)) max(Two t) { return max(t.a, t.b); }
__attribute__((always_inline)) static __inline__ int first_even(global int *list) {
    for (int i = 1;; i++) list[0] += ({ if (list[i] % 2 == 0) return list[i]; 0; });
}
kernel void k(global int *out) {
    int one = out[1], two = 2, n = 0;
    SWAP(one, two);
    CHECK(one == 2 && two == 1 && first_even(out) == 2 && ({ Two t = {3, 4}; t; }).b == 4);
    CHECK(({ int i = 0; again: if (++i < 5) goto again; i; }) == 5);
    CHECK((n++ ?: 7) == 7 && (n++ ?: 7) == 1 && n == 2);
    CHECK(KIND(one) == 1 && KIND(1.0f) == 2 && KIND(out) == 3 && sizeof(Triple) == 16 && 0b101 == 5);
    CHECK(which((char)1) == 1 && which(1.0f) == 2 && which(out) == 3 && max((Two){5, 6}) == 6 && max(1.5f, 2.5f) == 2.5f);
    CHECK(__builtin_expect(one, 0) == 2 && __builtin_clz(one) == 30 && __builtin_popcountl(-one) == 63);
    CHECK(__builtin_fabsf(-one) == 2 && __builtin_types_compatible_p(uint, unsigned) && __func__[0] == 'k');
    __attribute__((opencl_unroll_hint(2)))
    for (int i = 0; i < 6; i++) {
        switch (i) {
            int hidden;
        case 1 ... 3: hidden = 10; n += hidden; __attribute__((fallthrough));
        default: n++;
        }
    }
    CHECK(n == 38);
}
