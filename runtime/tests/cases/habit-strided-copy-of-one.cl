// A group shares out a copy by hand, and there is only one element.
// launch: 2 / 2
// words: 4
// expect: 0 1 2 1
kernel void k(global int *out) {
    local int a[1];
    for (size_t i = get_local_id(0); i < 1; i += get_local_size(0)) a[i] = out[i + 1];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (size_t i = get_local_id(0); i < 1; i += get_local_size(0)) out[i + 3] = a[i];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}
