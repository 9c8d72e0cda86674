// In groups whose first dimension is 1, each work-item runs once up to a barrier that it might have
// skipped. Here those are the smaller groups at the end of the range.
// options: -cl-std=CL2.0
// launch: 3,2,2 / 2,2,2
// words: 14
// expect: 0 1 102 103 104 105 106 107 108 109 110 111 112 113
kernel void k(global int *out) {
    global int *own = out + 2 + get_global_linear_id();
    atomic_add(own, 60);
    if (out[1] == 1) barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_add(own, 40);
}
