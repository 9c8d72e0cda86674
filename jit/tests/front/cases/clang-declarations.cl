// Prototypes of built-in functions, `__auto_type`, and `extern` in a block.
#include "check.h"
int printf(constant const char *restrict format, ...);
size_t get_global_id(uint dimension);
void barrier(cl_mem_fence_flags);
float __attribute__((overloadable)) fabs(float);
float2 __attribute__((overloadable)) fabs(float2);
int __attribute__((overloadable)) atomic_add(volatile global int *, int);
int popcount(int);
constant int early = 3;
kernel void k(global int *out) {
    __auto_type one = out[1];
    const __auto_type halves = (float2)(0.5f) * one;
    __auto_type pointer = out + 2;
    CHECK(sizeof(one) == 4 && halves.y == 0.5f && *pointer == 2);
    barrier(CLK_GLOBAL_MEM_FENCE);
    CHECK(get_global_id(0) == 0 && fabs(-halves.x) == 0.5f && fabs(-halves).y == 0.5f && fabs((float4)(-one)).w == 1);
    CHECK(atomic_add(pointer, 5) == 2 && out[2] == 7 && popcount(one) == 100);
    int early = 0;
    {
        extern constant int early, late[];
        CHECK(early == 3 && late[one] == 5);
    }
}
constant int late[] = {4, 5};
// The program's own definition wins.
int popcount(int x) { return 100 * x; }
