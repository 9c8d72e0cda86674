// The permutation of SHA-3, with 64-bit rotations and indices that come from tables.
constant int PLACES[24] = {10, 7, 11, 17, 18, 3, 5, 16, 8, 21, 24, 4, 15, 23, 19, 13, 12, 2, 20, 14, 22, 9, 6, 1};

kernel void NAME(global ulong *restrict states, global const ulong *restrict round_constants) {
    int i = get_global_id(0);
    ulong a[25], c[5];
    for (int k = 0; k < 25; k++)
        a[k] = states[25 * i + k];
#pragma unroll 1
    for (int round = 0; round < 24; round++) {
        for (int x = 0; x < 5; x++)
            c[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
        for (int x = 0; x < 5; x++)
            for (int y = 0; y < 25; y += 5)
                a[y + x] ^= c[(x + 4) % 5] ^ rotate(c[(x + 1) % 5], (ulong)1);
        ulong moving = a[1];
#pragma unroll
        for (int t = 0; t < 24; t++) {
            ulong next = a[PLACES[t]];
            a[PLACES[t]] = rotate(moving, (ulong)((t + 1) * (t + 2) / 2 % 64));
            moving = next;
        }
        for (int y = 0; y < 25; y += 5) {
            for (int x = 0; x < 5; x++)
                c[x] = a[y + x];
            for (int x = 0; x < 5; x++)
                a[y + x] ^= ~c[(x + 1) % 5] & c[(x + 2) % 5];
        }
        a[0] ^= round_constants[round];
    }
    for (int k = 0; k < 25; k++)
        states[25 * i + k] = a[k];
}
