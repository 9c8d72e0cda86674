// What clang only warns of, and its extensions of C.
// clang: differs
// options: -Wno-everything
#include "check.h"
typedef struct { int a, b; } Pair;
static twice(const x) { return 2 * x; }
thrice(int x) { return 3 * x; }
int weigh(a, b, c) float a; global int *b; { return 2 * a + *b + c; }
#define FIRST_ODD(x) ({ __label__ done; int n = x; if (n & 1) goto done; n++; done: n; })
typedef union { int i; float f; } Bits;
constant Pair pairs[1] = {{1, 2, 3}, {4, 5}};
kernel void k(global int *out) {
    const one = out[1];
    int calls = 0;
    int two[2] = {one, 2, calls++, {4}, [0] = 6};
    int scalar = {7, 8};
    union { int i; float f; } either = {9, 10};
    char text[3] = {"ab", "c"};
    CHECK(two[0] == 6 && two[1] == 2 && calls == 0 && scalar == 7 && either.i == 9 && text[1] == 'b');
    CHECK(pairs[0].b == 2 && twice(one) + thrice(one) == 5);
    Pair named = {b: 2, a: one};
    int indexed[3] = {[2] 5};
    short short small = named.a + named.b + indexed[2];
    CHECK(small == 8 && out != 5 && (one ? out : 1) == out);
    char wrapped[] = ("abc");
    CHECK(weigh(1.5f, out + 1, 4) == 8 && FIRST_ODD(one) + FIRST_ODD(2 * one) == 4 && sizeof wrapped == 4);
    CHECK(((Bits)(1.0f * one)).i == 0x3f800000);
    uint exponent;
    frexp(8.0f * one, &exponent);
    vstore2((int2)(20, 30), 1, (const global int *)out);
    CHECK(exponent == 4 && out[3] == 30);
}
