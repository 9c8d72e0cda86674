// Loops that count up and down, near the ends of their types too, and one that updates memory which it also reads.
// launch: 12 / 4
// expect: -3 -7 150 833 1312 2422 38581 320794 2526732 13317147 81928742 518958666
kernel void k(global int *out) {
    constant int t[] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3};
    int i = get_global_id(0), sum = 0;
    for (int k = 0; k < i; k++) sum = sum * 3 + t[k];
    for (int k = 2; k <= i; k++) sum ^= t[k] << k;
    for (int k = i; k >= 0; k--) if (k != 5) sum = sum * 2 - t[k];
    for (uint k = i; k > 1; k -= 2) sum += t[k] * k;
    for (int k = INT_MIN; k < INT_MIN + i; k++) sum += t[k & 15];
    for (uint k = UINT_MAX; k > UINT_MAX - i; k--) sum -= 5 * t[k & 15];
    out[i] = sum;
    for (int k = 0; k < i; k++) out[i] += out[i + k / 100] % 7 + t[k];
}
