// The sum over a group becomes one over each sub-group, and one over their totals. Sizes are constants.
// targets: ptx
// options: -cl-std=CL2.0
// pass: sub_groups
// interpret: no
kernel void k(global uint *out) {
    out[get_local_id(0)] = work_group_reduce_add(out[get_local_id(0)]) + get_max_sub_group_size();
}
