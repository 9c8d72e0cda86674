// Generic pointers, global variables, blocks, C11's atomics, and collective functions in a large group.
// options: -cl-std=CL2.0
// launch: 300 / 300
#include "check.h"
typedef struct { int a; float2 v; } Rule;
int total = 5, *global pointer = &total;
atomic_uint tickets = ATOMIC_VAR_INIT(0);
int (^const triple)(int) = ^(int x) { return 3 * x; };
int bump(int *p) { return ++*p; }
int calls(void) { static atomic_int count; return atomic_fetch_add(&count, 1); }
kernel void k(global int *out) {
    local int tile[300];
    int me = get_local_linear_id(), mine = 1;
    tile[me] = 10;
    int *p = me & 1 ? &mine : (int *)&tile[me];
    CHECK(bump(p) == (me & 1 ? 2 : 11) && !to_global(p) && !to_local(p) == (me & 1) && *pointer == 5);

    Rule rule = {2, (float2)(1, 4)};
    Rule (^scaled)(int) = ^Rule(int by) { return (Rule){rule.a * by + me, rule.v}; };
    int (^outer)(void) = ^{ return ^{ return scaled(3).a + (int)rule.v.y; }() + triple(me); };
    rule.a = 0;
    CHECK(outer() == 10 + 4 * me);

    uint seen = atomic_load_explicit(&tickets, memory_order_relaxed, memory_scope_device);
    while (!atomic_compare_exchange_weak(&tickets, &seen, seen + 2)) {}
    CHECK(work_group_reduce_max(seen) == 598 && work_group_reduce_add(calls()) == 299 * 150);
    CHECK(work_group_scan_inclusive_add(me) == me * (me + 1) / 2);
    CHECK(work_group_scan_exclusive_min(-1.0f * me) == (me ? 1 - me : INFINITY));
    CHECK(work_group_broadcast(me * 2L, 280) == 560 && work_group_any(me == 299) && !work_group_all(me));
}
