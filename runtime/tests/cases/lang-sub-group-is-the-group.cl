// Where the group is one sub-group, a vote may decide a loop at any required size. A sum keeps a negative zero.
// options: -cl-std=CL2.0
// launch: 32 / 32
// words: 2
// expect: 32 1
__attribute__((reqd_work_group_size(32, 1, 1), intel_reqd_sub_group_size(32)))
kernel void k(global int *out) {
    int rounds = 0;
    for (uint left = get_local_id(0); sub_group_any(left); left /= 2) rounds++;
    float zero = as_float(out[1] << 31);
    atomic_add(out, rounds == 5 & as_int(work_group_reduce_add(zero)) == INT_MIN);
}
