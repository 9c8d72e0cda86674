// Copies by the whole group, of sizes that it does not divide, with strides and with padded vectors.
// launch: 8 / 8
// words: 160
kernel void k(global int *out) {
    local int column[13];
    local int3 points[5];
    local uchar bytes[11];
    int me = get_local_id(0);
    event_t events[2];
    events[0] = async_work_group_strided_copy(column, out + 1, 13, 3, 0);
    events[1] = async_work_group_copy(points, (global int3 *)(out + 40), 5, 0);
    async_work_group_copy(bytes, (global uchar *)(out + 60), 11, events[1]);
    wait_group_events(2, events);
    if (column[12 - me] != 37 - 3 * me || points[me % 5].z != 42 + me % 5 * 4) out[0] = __LINE__;
    if (bytes[10 - me] != ((10 - me) % 4 ? 0 : 60 + (10 - me) / 4)) out[0] = __LINE__;
    events[0] = async_work_group_strided_copy(out + 100, column, 13, 2, 0);
    events[1] = async_work_group_copy((global uchar *)(out + 140) + 1, bytes + 4, 6, 0);
    wait_group_events(2, events);
    if (out[124 - 2 * me] != 37 - 3 * me || out[101 + 2 * me] != 101 + 2 * me) out[0] = __LINE__;
    if (out[140] != (61 << 8 | 140) || out[141] != 62 << 8 || out[142] != 142) out[0] = __LINE__;
}
