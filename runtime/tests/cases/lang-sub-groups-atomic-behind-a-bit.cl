// A test of one bit decides whether an atomic addition runs, in a kernel with a sub-group's sum.
// launch: 6 / 6
// words: 3
// expect: 9 11 8
kernel void k(global int *out) {
    int i = get_global_id(0);
    if ((i & 1) == 0) atomic_add(out, 3);
    if ((get_global_id(0) << 32 & 1UL << 33) != 0) atomic_add(out + 1, 5);
    atomic_add(out + 2, sub_group_reduce_add(1) == get_sub_group_size());
}
