// A whole group may store and return before a barrier, where the others store in the same way after it.
// launch: 16 / 8
// expect: 7 7 7 7 7 7 7 7 8 1 10 3 12 1 14 3
kernel void k(global int *out) {
    local int row[8];
    int item = get_local_id(0);
    global int *own = out + get_global_id(0);
    row[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_group_id(0) == 0) {
        *own = 7;
        return;
    }
    row[item] = item;
    barrier(CLK_LOCAL_MEM_FENCE);
    int value = row[item ^ 4];
    if (value & 1) *own = value % 4;
}
