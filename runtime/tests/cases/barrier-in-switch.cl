// Groups take different ways through a switch in a loop, with barriers in a helper that may return early.
// launch: 25 / 5
// expect: 144 24 84 144 204 -243 -297 -351 -135 -189 -972 -975 -573 -576 -984 -458 -551 -239 -332 -425 -567 -606 -645 -684 -588
int turn(local int *ring, int value, int by) {
    if (by == 0) return value;
    ring[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = ring[(get_local_id(0) + by) % 5];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}
kernel void k(global int *out) {
    local int ring[5];
    int i = get_local_id(0), value = out[get_global_id(0)];
    for (int round = 0; round < 4; round++) {
        switch ((get_group_id(0) + round) % 5) {
        case 0: value = turn(ring, value, 1);
        case 1: value += i; break;
        case 2: if (round & 1) continue; value = turn(ring, value, round) - turn(ring, i, 3); break;
        case 3:
            value = turn(ring, value, 2);
            if (round == 3) { out[get_global_id(0)] = value; return; }
        }
        value = value * 3 % 1000;
    }
    out[get_global_id(0)] = -value;
}
