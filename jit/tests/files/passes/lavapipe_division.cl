// Both operands of the division are combined with a zero that depends on the group's id.
//
// targets: lavapipe
// pass: lavapipe_division

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    out[i] = a[0] / a[1];
}
