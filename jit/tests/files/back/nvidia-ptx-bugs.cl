// What NVIDIA's compiler gets wrong: the low half of the float sum is copied with `mov.b32` before
// its narrow store, and the vote on the flag passes through a `lop3`. The bit test votes directly.
// targets: ptx
// options: -cl-std=CL2.0
// variant: all
kernel void k(global uint *out, global ushort *halves, float x) {
    uint me = get_local_id(0);
    halves[me] = as_uint(x + 1);
    out[me] = sub_group_ballot(out[me] == 1).x + sub_group_ballot(me & 4).x;
}
