// Only the work-items in the same branch and the same round take part, and they meet again afterwards.
// options: -cl-std=CL2.0
// launch: 45 / 45
// words: 2
// expect: 45 1
uint count_of(uint first, uint size, uint divisor, uint least) {
    uint count = 0;
    for (uint other = first; other < first + size; other++) count += other % divisor >= least;
    return count;
}

kernel void k(global int *out) {
    uint me = get_local_id(0), size = get_sub_group_size(), first = me - get_sub_group_local_id();
    bool is_right = true;
    if (me % 2)
        is_right &= sub_group_non_uniform_reduce_add(1) == count_of(first, size, 2, 1);
    else
        is_right &= sub_group_broadcast_first(me) == first + first % 2;
    for (uint round = 0; ; round++) {
        if (round > me % 5) break;
        is_right &= sub_group_non_uniform_reduce_add(1.0f) == count_of(first, size, 5, round);
        if (me % 3 == 0) continue;
        is_right &= sub_group_non_uniform_all(me % 3);
    }
    is_right &= sub_group_ballot_bit_count(sub_group_ballot(out[1])) == size;
    if (me % 7 < 2) {
        atomic_add(out, is_right);
        return;
    }
    atomic_add(out, is_right & sub_group_non_uniform_scan_exclusive_add(1L) == count_of(first, me - first, 7, 2));
}
