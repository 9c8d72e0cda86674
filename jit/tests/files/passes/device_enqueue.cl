// The child becomes a kernel with the root's parameters, and the `enqueue` appends a record that
// holds `i`.
//
// targets: ptx
// pass: device_enqueue
// options: -cl-std=CL2.0

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(4), ^{ out[i] = 1; });
}
