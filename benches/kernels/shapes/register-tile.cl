// The inner part of a matrix product that keeps 8 by 8 sums for each work-item.
kernel void NAME(global const float *restrict a, global const float *restrict b, global float *restrict out, int n) {
    local float left[8][128], right[8][128];
    int t = get_local_id(0), first = get_group_id(0) * 128;
    float sums[8][8] = {0};
    for (int start = 0; start < n; start += 8) {
        for (int k = 0; k < 4; k++) {
            left[t / 128 + 2 * k][t % 128] = a[(start + t / 128 + 2 * k) * n + first + t % 128];
            right[t / 128 + 2 * k][t % 128] = b[(start + t / 128 + 2 * k) * n + t % 128];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int k = 0; k < 8; k++) {
            float column[8], row[8];
#pragma unroll
            for (int x = 0; x < 8; x++)
                column[x] = left[k][t / 16 * 8 + x], row[x] = right[k][t % 16 * 8 + x];
#pragma unroll
            for (int y = 0; y < 8; y++)
#pragma unroll
                for (int x = 0; x < 8; x++)
                    sums[y][x] += column[y] * row[x];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int y = 0; y < 8; y++)
        for (int x = 0; x < 8; x++)
            out[(first + t / 16 * 8 + y) * n + t % 16 * 8 + x] = sums[y][x];
}
