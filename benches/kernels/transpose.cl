// A group of 32 by 8 turns a tile of 32 by 32 round.
kernel void NAME(global const float *restrict a, global float *restrict out, int n) {
    local float tile[32][33];
    int tx = get_local_id(0), ty = get_local_id(1);
    int left = get_group_id(0) * 32, top = get_group_id(1) * 32;
    for (int k = 0; k < 32; k += 8)
        tile[ty + k][tx] = a[(top + ty + k) * n + left + tx];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 32; k += 8)
        out[(left + ty + k) * n + top + tx] = tile[tx][ty + k];
}
