// 64-bit atomics, also in a local object that holds narrower things.
// launch: 16 / 16
kernel void k(global int *out) {
#ifdef cl_khr_int64_extended_atomics
    local struct { long sum, least; float weights[16]; uchar marks[16]; } all;
    global ulong *total = (global ulong *)(out + 2);
    int me = get_local_id(0);
    if (me == 0) all.sum = all.least = *total = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    atom_add(&all.sum, 0xf0000000L * me);
    atom_min(&all.least, (long)-me * (1L << 40));
    atom_or(total, 1UL << 4 * me);
    all.weights[me] = me * 0.25f;
    all.marks[me] = 200 + me;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (all.sum != 0xf0000000L * 120 || all.least != -15 * (1L << 40)) out[0] = __LINE__;
    if (all.weights[15 - me] != (15 - me) * 0.25f || all.marks[me ^ 5] != 200 + (me ^ 5)) out[0] = __LINE__;
    if (*total != 0x1111111111111111UL) out[0] = __LINE__;
#endif
}
