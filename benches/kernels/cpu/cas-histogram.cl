// Adds each of `n` weights to its bin by compare-and-swap, as programs without float atomics do. Neighbouring
// work-items mostly share a bin.
void add(volatile global float *sum, float weight) {
    uint old, found = as_uint(*sum);
    do {
        old = found;
        found = atomic_cmpxchg((volatile global uint *)sum, old, as_uint(as_float(old) + weight));
    } while (found != old);
}

kernel void NAME(global const uint *bins, global const float *weights, global float *out, int n) {
    int i = get_global_id(0);
    if (i < n)
        add(&out[bins[i]], weights[i]);
}
