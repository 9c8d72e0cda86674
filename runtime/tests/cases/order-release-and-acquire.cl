// Each work-item publishes bytes and words, and whoever comes last in its group, or in the launch, reads them all.
// options: -cl-std=CL2.0
// launch: 64 / 16
// words: 18
kernel void k(global int *out) {
    local atomic_int arrived;
    local float halves[16];
    global uchar *bytes = (global uchar *)(out + 2);
    if (get_local_id(0) == 0) atomic_init(&arrived, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    halves[get_local_id(0)] = 0.5f * get_local_id(0);
    if (atomic_fetch_add_explicit(&arrived, 1, memory_order_acq_rel, memory_scope_work_group) == 15)
        for (int i = 0; i < 16; i++)
            if (halves[i] != 0.5f * i) out[0] = __LINE__;
    bytes[get_global_id(0)] = 100 + get_global_id(0);
    if (atomic_fetch_add((global atomic_int *)out + 1, 1) == 64)
        for (int i = 0; i < 64; i++)
            if (bytes[i] != 100 + i) out[0] = __LINE__;
}
