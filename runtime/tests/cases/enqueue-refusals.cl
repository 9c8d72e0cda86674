// Under -g, an enqueue that fails says why.
// options: -cl-std=CL2.0 -g
// words: 6
// expect: -102 -160 -57 -57 -57 5
kernel void k(global int *out) {
    queue_t q = get_default_queue();
    void (^spoil)(void) = ^{ out[5] = -1; };
    clk_event_t none = CLK_NULL_EVENT;
    out[0] = enqueue_kernel(CLK_NULL_QUEUE, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), spoil);
    out[1] = enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1 << 20, 1 << 20), spoil);
    out[2] = enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, NULL, NULL, spoil);
    out[3] = enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, &none, NULL, spoil);
    out[4] = enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &none, NULL, spoil);
}
