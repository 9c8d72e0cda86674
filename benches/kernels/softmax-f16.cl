// The softmax of rows of 1,024 halves, a group to a row. `n` is the inverse of the temperature.
kernel void NAME(global const half *restrict a, global half *restrict out, int n) {
    local float parts[2][256];
    int i = get_global_id(0);
    float4 x = vloada_half4(i, a) * (float)n;
    x = exp(x - group_max(fmax(fmax(x.x, x.y), fmax(x.z, x.w)), parts[0]));
    vstorea_half4(x * (1.0f / group_sum(x.x + x.y + x.z + x.w, parts[1])), i, out);
}
