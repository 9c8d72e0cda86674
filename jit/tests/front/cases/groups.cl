// Copies by a group, atomics, ids, and barriers after loops that `goto` makes.
// launch: 4,3 / 4,3
// words: 64
#include "check.h"
kernel void k(global int *out) {
    local int tile[20];
    local uint cells[4];
    local float real;
    int me = get_local_id(1) * 4 + get_local_id(0), n = 0;
    CHECK(get_work_dim() == 2 && get_global_size(out[1]) == 3 && get_local_size(2) == 1 && get_global_id(out[2]) == 0);
    event_t event = async_work_group_strided_copy(tile, out + 2, 20, 2, 0);
    wait_group_events(1, &event);
    CHECK(tile[19 - me] == 40 - 2 * me);
    event = async_work_group_copy((global int2 *)(out + 44), (local int2 *)tile, 10, 0);
    wait_group_events(1, &event);
    CHECK(out[63 - me] == 40 - 2 * me);

    if (me < 4) cells[me] = me == 3 ? ~0u : 0;
    if (me & 1) goto middle;
top:
    n += 2;
middle:
    if (n++ < me * 3) goto top;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_max(cells, me == 5 ? 0x80000000u : me);
    atomic_dec(cells + 1);
    atom_or(cells + 2, 1 << me);
    atomic_and(cells + 3, ~(1 << me));
    atomic_xchg(&real, 1.5f);
    mem_fence(CLK_LOCAL_MEM_FENCE);
    if (n < 0) goto end;
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(cells[0] == 0x80000000u && cells[1] == -12 && cells[2] == 0xfff && cells[3] == ~0xfffu && real == 1.5f);
end:;
}
