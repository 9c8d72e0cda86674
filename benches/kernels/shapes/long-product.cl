// Three products of 256-bit numbers, as in elliptic-curve arithmetic.
void multiply(uint *product, const uint *a, const uint *b) {
    uint wide[16] = {0};
    UNROLL
    for (int i = 0; i < 8; i++) {
        ulong carry = 0;
        UNROLL
        for (int j = 0; j < 8; j++) {
            carry += (ulong)a[i] * b[j] + wide[i + j];
            wide[i + j] = (uint)carry;
            carry >>= 32;
        }
        wide[i + 8] = (uint)carry;
    }
    for (int i = 0; i < 8; i++)
        product[i] = wide[i] + 38 * wide[i + 8];
}

kernel void NAME(global uint *restrict numbers) {
    int i = get_global_id(0);
    uint x[8], square[8], cube[8];
    for (int k = 0; k < 8; k++)
        x[k] = numbers[8 * i + k];
    multiply(square, x, x);
    multiply(cube, square, x);
    multiply(x, cube, square);
    for (int k = 0; k < 8; k++)
        numbers[8 * i + k] = x[k];
}
