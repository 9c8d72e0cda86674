// Halves, float atomics and dot products take the target's instructions where it has them. The
// bytes of each dot product's operand are never taken apart.
//
// targets: ptx spirv_full opencl wgsl_full
// options: -cl-std=CL3.0

kernel void k(global half *h, global atomic_float *sum, global uint *words, global uchar4 *bytes) {
    h[0] = h[1] * h[2];
    atomic_fetch_add_explicit(sum, h[3], memory_order_relaxed);
    words[0] += dot(bytes[0], as_uchar4(bit_reverse(words[1])));
}
