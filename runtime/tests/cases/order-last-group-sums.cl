// The group that finishes last sums what all have left, which it may see only through fences.
// launch: 2048 / 32
// words: 66
kernel void k(global int *out) {
    global int *tickets = out + 1, *parts = out + 2;
    local int sum;
    local bool is_last;
    int me = get_local_id(0);
    if (me == 0) sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&sum, get_global_id(0));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me == 5) {
        parts[get_group_id(0)] = sum;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me == 0) is_last = atomic_inc(tickets) == get_num_groups(0), sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (is_last) atomic_add(&sum, parts[me] + parts[me + 32]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_last && sum != 2047 * 1024) out[0] = __LINE__;
}
