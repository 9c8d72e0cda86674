// Local memory, a barrier, an atomic, and a store of one byte.
//
// targets: ptx opencl spirv wgsl lavapipe

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    local float t[4];
    t[i & 3] = a[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add((global int *)out + 8, as_int(t[n & 3]));
    ((global char *)out)[i] = n;
}
