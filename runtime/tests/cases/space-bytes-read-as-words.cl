// Arrays of bytes are aligned well enough to be read as words, even after arrays of odd sizes.
// launch: 4 / 4
// expect: 740301849 1127691060 1515080271 1902469470
constant uchar odd[3] = {1, 2, 3};
constant uchar table[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
__attribute__((noinline)) void fill(uchar *bytes, int count) { while (count--) bytes[count] = 3 * count; }
kernel void k(global int *out) {
    local uchar flags[5], tile[16];
    uchar few[3], many[32];
    int i = get_global_id(0);
    fill(few, 3);
    fill(many, 32);
    flags[i] = 1;
    for (int j = 0; j < 4; j++) tile[4 * i + j] = i + j;
    barrier(CLK_LOCAL_MEM_FENCE);
    local uchar *chosen = out[i] < 0 ? flags : tile;
    uint4 all = *(constant uint4 *)(table + out[i] / 4);
    out[i] = (((ulong *)many)[i] >> 24) + ((local uint *)chosen)[3 - i] + (all.x ^ all.w) + few[i % 3] + odd[i % 3];
}
