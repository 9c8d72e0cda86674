// A 64-bit rotation by each constant equals the rotation by the same count as data.
// expect: 0
kernel void k(global int *out) {
    int zero = out[0], wrong = 0;
    ulong x = 0x9e3779b97f4a7c15 + zero;
#pragma unroll
    for (int count = 1; count < 64; count++) {
        ulong expected = rotate(x, (ulong)(count + zero));
        wrong += rotate(x, (ulong)count) != expected;
        wrong += (x >> (64 - count)) + (x << count) != expected;
    }
    out[0] = wrong;
}
