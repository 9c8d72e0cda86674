// Normalises rows of `n` halves, which is 1,024, a group to a row. Then it scales and shifts each column.
kernel void NAME(global const half *restrict a, global const half *restrict gains, global const half *restrict biases,
                 global half *restrict out, int n) {
    local float parts[2][256];
    int i = get_global_id(0), t = get_local_id(0);
    float4 x = vloada_half4(i, a);
    x -= group_sum(x.x + x.y + x.z + x.w, parts[0]) / n;
    x *= rsqrt(group_sum(dot(x, x), parts[1]) / n + 1e-5f);
    vstorea_half4(x * vloada_half4(t, gains) + vloada_half4(t, biases), i, out);
}
