// A radix sort of bytes, with a scan of shorts in a helper that stays a call.
// launch: 24 / 12
// expect: 2 13 58 69 80 91 147 158 169 180 236 247 14 25 36 47 103 114 125 136 192 203 214 225
__attribute__((noinline)) uint scan(local ushort *sums, uint value) {
    int i = get_local_id(0), n = get_local_size(0);
    sums[i] = 0;
    sums[n + i] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 1; step < n; step *= 2) {
        ushort left = sums[n + i - step];
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[n + i] += left;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return sums[n + i] - value;
}
kernel void k(global int *out) {
    local ushort sums[24];
    local uchar keys[12];
    uchar key = out[get_global_id(0)] * 167 + 13;
    for (int bit = 0; bit < 8; bit++) {
        uint is_clear = !(key >> bit & 1), before = scan(sums, is_clear);
        keys[is_clear ? before : sums[23] + get_local_id(0) - before] = key;
        barrier(CLK_LOCAL_MEM_FENCE);
        key = keys[get_local_id(0)];
    }
    out[get_global_id(0)] = key;
}
