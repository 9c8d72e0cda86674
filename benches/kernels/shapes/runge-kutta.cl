// Integrates a ring of oscillators, with a function that is called four times on arrays.
void slopes(double *slope, const double *y) {
    for (int k = 0; k < 8; k++)
        slope[k] = (y[(k + 1) % 8] - y[(k + 6) % 8]) * y[(k + 7) % 8] - y[k] + 8.0;
}

void advance(double *to, const double *from, const double *slope, double step) {
    for (const double *end = from + 8; from != end;)
        *to++ = *from++ + step * *slope++;
}

kernel void NAME(global double *restrict states, double step, int n) {
    int i = get_global_id(0);
    double y[8], probe[8], slope[4][8];
    for (int k = 0; k < 8; k++)
        y[k] = states[8 * i + k];
#pragma unroll 1
    for (int time = 0; time < n; time++) {
        slopes(slope[0], y);
        for (int stage = 1; stage < 4; stage++) {
            advance(probe, y, slope[stage - 1], stage < 3 ? step / 2 : step);
            slopes(slope[stage], probe);
        }
        for (int k = 0; k < 8; k++)
            y[k] += step * (1.0 / 6) * (slope[0][k] + 2 * slope[1][k] + 2 * slope[2][k] + slope[3][k]);
    }
    for (int k = 0; k < 8; k++)
        states[8 * i + k] = y[k];
}
