// A child would see other local memory than its parent's.
// options: -cl-std=CL2.0
// expect: error at reject-enqueue-local-variable.cl:7 about local memory
kernel void k(global int *out) {
    local int tile[4];
    tile[0] = 1;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ out[0] = tile[0]; });
}
