// Stirs each word `n` times.
kernel void NAME(global const uint *restrict a, global uint *restrict out, int n) {
    int i = get_global_id(0);
    uint state = a[i];
    for (int k = 0; k < n; k++) {
        state = (state ^ state >> 15) * 0x2c1b3c6du;
        state = (state << 13 | state >> 19) + k;
    }
    out[i] = state;
}
