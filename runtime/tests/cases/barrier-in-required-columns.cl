// Groups that are long in the third dimension alone keep their required size, and their ids.
// launch: 2,1,6 / 1,1,3
// expect: 1130 1131 1142 1143 1154 1155 1236 1237 1248 1249 1260 1261
kernel __attribute__((reqd_work_group_size(1, 1, 3))) void k(global int *out) {
    global int *own = out + get_global_id(2) * 2 + get_global_id(0);
    atomic_add(own, 1000 * get_local_size(0) + 100 * (get_group_id(2) + 1));
    if (atomic_or(out, 0) >= 0) barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_add(own, 10 * (get_local_size(2) + get_local_id(2)) + get_local_id(0));
}
