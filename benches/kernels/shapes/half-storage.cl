// Halves in memory, and arithmetic in `float`.
kernel void NAME(global const half *restrict in, global half *restrict out, float factor) {
    int i = get_global_id(0);
    vstore_half(vload_half(i, in) * factor, i, out);
}
