// A block of ChaCha20, whose state is passed to a function by pointer.
void quarter_round(uint *x, int a, int b, int c, int d) {
    x[a] += x[b], x[d] = rotate(x[d] ^ x[a], 16u);
    x[c] += x[d], x[b] = rotate(x[b] ^ x[c], 12u);
    x[a] += x[b], x[d] = rotate(x[d] ^ x[a], 8u);
    x[c] += x[d], x[b] = rotate(x[b] ^ x[c], 7u);
}

kernel void NAME(global const uint *restrict in, global uint *restrict out) {
    int i = get_global_id(0);
    uint x[16];
    for (int k = 0; k < 16; k++)
        x[k] = in[16 * i + k];
#pragma unroll 2
    for (int round = 0; round < 10; round++) {
        for (int k = 0; k < 4; k++)
            quarter_round(x, k, 4 + k, 8 + k, 12 + k);
        for (int k = 0; k < 4; k++)
            quarter_round(x, k, 4 + (k + 1) % 4, 8 + (k + 2) % 4, 12 + (k + 3) % 4);
    }
    for (int k = 0; k < 16; k++)
        out[16 * i + k] = x[k] + in[16 * i + k];
}
