// Each back end's own lane, ballot, shuffle and barrier. In PTX, the operations in the branch name
// the lanes that the ballot before it has found, and the sum of integers is one `redux`.
// targets: ptx spirv wgsl
// options: -cl-std=CL2.0
// variant: all
kernel void k(global uint *out) {
    uint x = out[get_local_id(0)];
    x += sub_group_shuffle_xor(x, 1);
    if (x & 1) {
        x = sub_group_ballot(x & 2).x;
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_local_id(0)] = sub_group_reduce_add(x) + get_sub_group_local_id();
}
