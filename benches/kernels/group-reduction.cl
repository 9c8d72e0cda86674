// Gives each work-item its group's sum, times `n`. The built-in function is nearly all the work.
kernel void NAME(global const float *restrict a, global float *restrict out, int n) {
    size_t i = get_global_id(0);
    out[i] = work_group_reduce_add(a[i]) * n;
}
