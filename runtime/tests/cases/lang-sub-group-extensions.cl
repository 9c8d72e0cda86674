// The sub-group functions, in sub-groups of 4 with a partial last one, and in branches.
// options: -cl-std=CL3.0
// launch: 5,2 / 5,2
// words: 2
// expect: 10 1
#if !cl_khr_subgroups || !cl_khr_subgroup_ballot || !cl_khr_subgroup_rotate || !cl_intel_required_subgroup_size
#error a macro is missing
#endif
__attribute__((intel_reqd_sub_group_size(4)))
kernel void k(global int *out) {
    int me = get_local_linear_id(), lane = me % 4, first = me - lane, size = min(4, 10 - first);
    bool is_right = get_sub_group_local_id() == lane && get_sub_group_id() == me / 4 && get_sub_group_size() == size
        && get_max_sub_group_size() == 4 && get_num_sub_groups() == 3 && get_enqueued_num_sub_groups() == 3;

    is_right &= sub_group_elect() == (lane == 0);
    is_right &= sub_group_non_uniform_all_equal((half)first) & !sub_group_non_uniform_all_equal(lane * 0.5f);
    is_right &= sub_group_any(lane == 2) == (size > 2) & sub_group_all(lane < 2) == (size == 2);

    uint4 odd = sub_group_ballot(lane & 1);
    is_right &= all(odd == (uint4)(size == 4 ? 10 : 2, 0, 0, 0)) & sub_group_inverse_ballot(odd) == (lane & 1);
    is_right &= sub_group_ballot_bit_count(odd) == size / 2 & sub_group_ballot_bit_extract(odd, 1);
    is_right &= sub_group_ballot_inclusive_scan(odd) == (lane + 1) / 2 & sub_group_ballot_exclusive_scan(odd) == lane / 2;
    is_right &= sub_group_ballot_find_lsb(odd) == 1 & sub_group_ballot_find_msb(odd) == size - 1;
    is_right &= get_sub_group_eq_mask().x == 1 << lane & get_sub_group_lt_mask().x == (1 << lane) - 1;
    is_right &= (get_sub_group_le_mask() ^ get_sub_group_gt_mask()).x == 15 & get_sub_group_ge_mask().x == (15 << lane & 15);

    is_right &= all(sub_group_broadcast((char3)(me, -me, 7), 1) == (char3)(first + 1, -first - 1, 7));
    is_right &= sub_group_shuffle_xor((long)me << 40, 1) == (long)(me ^ 1) << 40;
    is_right &= sub_group_shuffle((half)me, size - 1 - lane) == first + size - 1 - lane;
    int up = sub_group_shuffle_up(me, 1), down = sub_group_shuffle_down(me, out[1]), turned = sub_group_rotate(me, -1);
    is_right &= (lane == 0 || up == me - 1) & (lane == size - 1 || down == me + 1);
    is_right &= (size < 4 || turned == first + (lane + 3) % 4) & sub_group_clustered_rotate(me, 1, 2) == (me ^ 1);

    is_right &= sub_group_reduce_add((uchar)200) == (uchar)(200 * size) & sub_group_reduce_min((short)-me) == 1 - first - size;
    is_right &= sub_group_scan_exclusive_max((char)me) == (lane ? me - 1 : -128);
    is_right &= sub_group_non_uniform_scan_inclusive_mul(2.0f) == 2 << lane;
    is_right &= sub_group_clustered_reduce_xor(me, 2) == 1 & sub_group_clustered_reduce_logical_and(me, 2) == (me > 1);

    atomic_add(out, is_right);
}
