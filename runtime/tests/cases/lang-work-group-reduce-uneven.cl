// options: -cl-std=CL2.0
// launch: 47 / 40
// words: 6
// expect: 820 -40 1 308 -47 41
// One group ends within a row of the reduction's columns, and the other does not fill the first.
kernel void k(global int *out) {
    int v = get_global_id(0) + 1;
    int sum = work_group_reduce_add(v), least = work_group_reduce_min(-v);
    float most = work_group_reduce_max((float)-v);
    if (get_local_id(0) == get_local_size(0) - 1)
        vstore3((int3)(sum, least, -(int)most), get_group_id(0), out);
}
