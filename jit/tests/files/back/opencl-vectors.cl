// OpenCL C gets two `_uint4` accesses, two addresses in `uint4` elements, a signed product for the
// index that cannot wrap, and an unsigned one by 3.
//
// targets: opencl

kernel void k(global const float *a, global float *out, int n) {
    int i = get_global_id(0);
    ((global float4 *)out)[i * n] = ((global const float4 *)a)[i * n * 3 & 255];
}
