// Halves, float atomics and dot products take the target's instructions where it has them.
//
// targets: ptx spirv_full opencl
// options: -cl-std=CL3.0

kernel void k(global half *h, global atomic_float *sum, global uint *words) {
    h[0] = h[1] * h[2];
    atomic_fetch_add_explicit(sum, h[3], memory_order_relaxed);
    words[0] += dot_4x8packed_uu_uint(words[1], bit_reverse(words[2]));
}
