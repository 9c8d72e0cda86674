// Work-items find those with the same byte through a ballot on each bit, as radix sorts do.
// options: -cl-std=CL2.0
// launch: 45 / 45
// words: 2
// expect: 45 1
#define MATCHES(NAME, TYPE, SHIFT)                             \
    uint NAME(TYPE key) {                                      \
        uint4 same = sub_group_ballot(true);                   \
        for (int bit = SHIFT; bit < SHIFT + 8; bit++) {        \
            bool is_set = (key & (TYPE)1 << bit) != 0;         \
            uint4 set = sub_group_ballot(is_set);              \
            same &= is_set ? set : ~set;                       \
        }                                                      \
        return sub_group_ballot_bit_count(same);               \
    }
MATCHES(of_uchar, uchar, 0)
MATCHES(of_uint, uint, 8)
MATCHES(of_low_word, ulong, 0)
MATCHES(of_high_word, ulong, 40)

kernel void k(global int *out) {
    uint me = get_local_id(0), first = me - get_sub_group_local_id();
    uint key = me % 5 * 51 * out[1];
    uint expected = 0;
    for (uint other = first; other < first + get_sub_group_size(); other++) expected += other % 5 == me % 5;
    bool is_right = of_uchar(key) == expected;
    is_right &= of_uint(key << 8 | me) == expected;
    is_right &= of_low_word((ulong)me << 32 | key) == expected;
    is_right &= of_high_word((ulong)key << 40 | me) == expected;
    atomic_add(out, is_right);
}
