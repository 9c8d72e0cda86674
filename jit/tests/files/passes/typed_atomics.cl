// The array that also holds an integer gets compare-and-swap. The other keeps the instruction.
//
// targets: wgsl_full
// options: -cl-std=CL3.0
// pass: typed_atomics

kernel void k(global atomic_float *floats, global atomic_float *mixed) {
    atomic_fetch_add_explicit(floats, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(mixed, 1, memory_order_relaxed);
    ((global int *)mixed)[1] = 7;
}
