// Stirs keys of four words for `n` rounds. A group is one work-item, which takes eight keys as vectors.
kernel void NAME(global const uint8 *keys, global uint8 *out, int n) {
    int i = get_global_id(0);
    uint8 a = keys[4 * i], b = keys[4 * i + 1], c = keys[4 * i + 2], d = keys[4 * i + 3];
    for (uint round = 0; round < n; round++) {
        a += bitselect(b, c, d);
        d = rotate(d ^ a, (uint8)11);
        c += d + round;
        b = rotate(b ^ c, (uint8)19);
    }
    out[i] = a ^ b ^ c ^ d;
}
