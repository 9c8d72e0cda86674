// Every work-item clears a flag that one of them sets, and all see it set.
// launch: 6 / 6
// expect: 7 7 7 7 7 7
kernel void k(global int *out) {
    local int again;
    int rounds = 0;
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        again = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == rounds++) again = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (again);
    out[get_global_id(0)] = rounds;
}
