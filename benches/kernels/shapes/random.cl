// A counter-based generator, and two normal variates by Box and Muller's method.
kernel void NAME(global float *restrict out, uint key) {
    int i = get_global_id(0);
    uint x[2] = {(uint)i, 0};
    for (int round = 0; round < 10; round++, key += 0x9e3779b9) {
        uint high = mul_hi(x[0], 0xd256d193u) ^ key ^ x[1];
        x[1] = x[0] * 0xd256d193u;
        x[0] = high;
    }
    float radius = sqrt(-2.0f * log((x[0] + 0.5f) * 0x1p-32f)), turn = x[1] * 0x1p-31f;
    out[2 * i] = radius * cospi(turn);
    out[2 * i + 1] = radius * sinpi(turn);
}
