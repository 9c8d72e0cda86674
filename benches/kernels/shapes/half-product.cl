// A load, a product and a store of halves.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void NAME(global const half *restrict a, global const half *restrict b, global half *restrict out) {
    int i = get_global_id(0);
    out[i] = a[i] * b[i];
}
