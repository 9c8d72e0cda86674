// SHA-256 of two blocks. UNROLL is a pragma or nothing. With WINDOW at 16, the schedule is a ring.
constant uint ROUND_CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

#define RIGHT(x, count) rotate(x, 32u - count)
#define W(t) w[(t) & (WINDOW - 1)]

void compress(uint *state, const uint *block) {
    uint w[WINDOW], s[8];
    UNROLL
    for (int t = 0; t < 8; t++)
        s[t] = state[t];
    UNROLL
    for (int t = 0; t < 16; t++)
        w[t] = block[t];
    UNROLL_ROUNDS
    for (int t = 0; t < 64; t++) {
        if (t >= 16) {
            uint x = W(t - 15), y = W(t - 2);
            W(t) = W(t - 16) + (RIGHT(x, 7) ^ RIGHT(x, 18) ^ x >> 3) + W(t - 7) +
                   (RIGHT(y, 17) ^ RIGHT(y, 19) ^ y >> 10);
        }
        uint a = s[0], e = s[4];
        uint first = s[7] + (RIGHT(e, 6) ^ RIGHT(e, 11) ^ RIGHT(e, 25)) + (e & s[5] ^ ~e & s[6]) +
                     ROUND_CONSTANTS[t] + W(t);
        uint second = (RIGHT(a, 2) ^ RIGHT(a, 13) ^ RIGHT(a, 22)) + (a & s[1] ^ a & s[2] ^ s[1] & s[2]);
        UNROLL
        for (int k = 7; k > 0; k--)
            s[k] = s[k - 1];
        s[4] += first;
        s[0] = first + second;
    }
    UNROLL
    for (int t = 0; t < 8; t++)
        state[t] += s[t];
}

kernel void NAME(global const uint *restrict in, global uint *restrict out) {
    int i = get_global_id(0);
    uint state[8], block[16];
    for (int t = 0; t < 8; t++)
        state[t] = out[8 * i + t];
    for (int t = 0; t < 16; t++)
        block[t] = in[32 * i + t];
    compress(state, block);
    for (int t = 0; t < 16; t++)
        block[t] = in[32 * i + 16 + t];
    compress(state, block);
    for (int t = 0; t < 8; t++)
        out[8 * i + t] = state[t];
}
