// Rescanning as the C standard's examples have it, and conditions.
#include "check.h"
#define TEXT_(...) #__VA_ARGS__
#define TEXT(...) TEXT_(__VA_ARGS__)
#define GIVES(text, ...) CHECK(equal(TEXT(__VA_ARGS__), text))
bool equal(constant char *a, constant char *b) {
    while (*a && *a == *b) a++, b++;
    return *a == *b;
}
#if -1 < 0u || (2 || 1 / 0) != 1 || 'a' != 97 || (1 ? 0 : 1) || 1 << 40 < 0 || defined NOTHING || !defined(TEXT)
#error
#elif CL_VERSION_1_2 == 120 && __OPENCL_C_VERSION__ >= 120
#if 0
#nonsense
#else
#define REACHED 1
#endif
#else
#error
#endif
kernel void k(global int *out) {
    CHECK(REACHED);
#define x 2
#define f(a) f(x * (a))
#define g f
#define z z[0]
#define t(a) a
#define p() int
#define q(a) a
#define r(a, b) a ## b
#define three(a, b, c) a ## b ## c
#define rest(first, ...) call(first, ## __VA_ARGS__)
#define ping pong
#define pong ping
    GIVES("f(2 * (y+1)) + f(2 * (f(2 * (z[0])))) % f(2 * (0)) + t(1)", f(y+1) + f(f(z)) % t(t(g)(0) + t)(1));
    GIVES("int i[] = { 1, 23, 4, 5, }", p() i[q()] = { q(1), r(2,3), r(4,), r(,5), r(,) });
    GIVES("123 45 67 89 10", three(1,2,3) three(,4,5) three(6,,7) three(8,9,) three(,10,));
    GIVES("call(1) ping", rest(1) ping);
    GIVES("\"a\\n\" '\"' >>=", "a\n"   /* gone */ '"' r(>, >=));
#line 700
    CHECK(__LINE__ == 700 && __COUNTER__ + 1 == __COUNTER__);
}
