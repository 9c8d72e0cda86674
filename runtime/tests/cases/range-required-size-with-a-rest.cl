// A kernel that requires a size of its groups may still end its range with a smaller one.
// options: -cl-std=CL2.0
// launch: 6 / 4
// expect: 4 4 4 4 2 2
__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void k(global int *out) {
    out[get_global_id(0)] = get_local_size(0);
}
