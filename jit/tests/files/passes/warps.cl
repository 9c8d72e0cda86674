// The loop carries the mask of the lanes that are still in it, and the shuffle after it has all lanes again.
// targets: ptx
// options: -cl-std=CL2.0
// variant: all
// pass: warps
kernel void k(global uint *out) {
    uint x = out[get_local_id(0)];
    while (x > 9) x = sub_group_non_uniform_reduce_min(x) / 2;
    out[get_local_id(0)] = sub_group_shuffle_down(x, 1);
}
