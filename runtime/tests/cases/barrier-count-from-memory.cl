// The rounds of a loop with barriers come from local memory, in a group that fills no whole vector.
// launch: 20 / 10
// expect: 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22
kernel void k(global int *out) {
    local int steps[10];
    int i = get_local_id(0), sum = out[get_global_id(0)];
    for (int round = 0; round < 3;) {
        sum += round;
        steps[i] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        round += steps[9 - i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sum;
}
