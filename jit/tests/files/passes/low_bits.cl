// The counter stays a multiple of four, so both masked indices become constants.
//
// targets: ptx
// pass: low_bits

kernel void k(global int *out, int n) {
    int ring[4] = {0};
    for (int i = 0; i < n; i += 4)
        for (int j = 1; j < 3; j++) ring[(i + j) & 3] += i;
    out[0] = ring[1];
}
