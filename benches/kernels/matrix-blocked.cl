// The same product. A group makes 64 by 64 of it, and each work-item keeps 4 by 4 in registers.
kernel void NAME(global const float *restrict a, global const float *restrict b, global float *restrict out, int n) {
    local float left[16][68], right[16][64];
    int tx = get_local_id(0), ty = get_local_id(1);
    int x = get_group_id(0) * 64, y = get_group_id(1) * 64;
    float sums[4][4];
    for (int r = 0; r < 4; r++)
        for (int c = 0; c < 4; c++)
            sums[r][c] = 0.0f;
    for (int start = 0; start < n; start += 16) {
        for (int part = 0; part < 64; part += 16) {
            left[tx][ty + part] = a[(y + ty + part) * n + start + tx];
            right[ty][tx + part] = b[(start + ty) * n + x + tx + part];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            for (int r = 0; r < 4; r++)
                for (int c = 0; c < 4; c++)
                    sums[r][c] += left[k][ty * 4 + r] * right[k][tx * 4 + c];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int r = 0; r < 4; r++)
        for (int c = 0; c < 4; c++)
            out[(y + ty * 4 + r) * n + x + tx * 4 + c] = sums[r][c];
}
