// Each group's part of a dot product, by sums over sub-groups of any size.
kernel void NAME(global const float *restrict a, global const float *restrict b, global float *restrict out, int n) {
    local float parts[256];
    int i = get_global_id(0);
    float sum = group_sum(i < n ? a[i] * b[i] : 0.0f, parts);
    if (get_local_id(0) == 0)
        out[get_group_id(0)] = sum;
}
