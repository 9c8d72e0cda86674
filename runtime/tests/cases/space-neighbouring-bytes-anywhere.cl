// Two, three and four neighbouring bytes are read from scattered places, across the borders of words.
// launch: 64 / 64
kernel void k(global int *out) {
    local uchar bytes[72];
    int i = get_global_id(0), at = i * 7 % 64;
    bytes[i] = i + 1;
    if (i < 8)
        bytes[64 + i] = 65 + i;
    barrier(CLK_LOCAL_MEM_FENCE);
    uchar2 two = vload2(0, bytes + at);
    uchar3 three = vload3(0, bytes + (at ^ 1));
    uchar4 four = vload4(0, bytes + (at ^ 2));
    if (any(convert_int2(two) != at + (int2)(1, 2)) || any(convert_int3(three) != (at ^ 1) + (int3)(1, 2, 3))
        || any(convert_int4(four) != (at ^ 2) + (int4)(1, 2, 3, 4)))
        atomic_max(out, __LINE__);
}
