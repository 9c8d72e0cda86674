// A clamp to -1 and 1 of a value that all work-items share.
// launch: 4 / 4
// expect: 1 1 1 0
kernel void k(global int *out) {
    int x = -3 * (int)get_num_groups(0);
    int chosen = x < -1 ? -1 : x > 1 ? 1 : x;
    if (get_global_id(0) != 0) return;
    out[0] = clamp(x, -1, 1) == -1;
    out[1] = max(min(x + 1, 1), -1) == -1;
    out[2] = chosen + 1 == 0;
    out[3] = clamp(x - 1, -1, 1) != -1;
}
