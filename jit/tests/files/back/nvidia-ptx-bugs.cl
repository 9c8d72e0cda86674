// What NVIDIA's compiler gets wrong: the low half of the float sum is copied with `mov.b32` before
// its narrow store, and the vote on the flag passes through a `lop3`. The bit test votes directly.
// The minimum with 1 tests for NaN, unless a maximum comes first.
// targets: ptx
// options: -cl-std=CL2.0
// variant: all
kernel void k(global uint *out, global ushort *halves, float x) {
    uint me = get_local_id(0);
    halves[me] = as_uint(x + 1);
    out[me] = sub_group_ballot(out[me] == 1).x + sub_group_ballot(me & 4).x;
    out[me + 64] = as_uint(fmax(fmin(x, 1), 0) + fmin(fmax(x, 0), 1));
}
