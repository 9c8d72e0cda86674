// A generic pointer that leads to the parent's private memory cannot be captured.
// options: -cl-std=CL2.0
// expect: error at reject-enqueue-private-pointer.cl:5 about private memory
void spawn(int *anywhere) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ *anywhere = 1; });
}
kernel void k(global int *out) { int mine = 0; spawn(out[0] ? (int *)out : &mine); out[0] = mine; }
