// A step of the lattice Boltzmann method, with its tables in private arrays.
kernel void NAME(global const float *restrict before, global float *restrict after, int width, int cells) {
    const int dx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, dy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    const float weights[3] = {4.0f / 9, 1.0f / 9, 1.0f / 36};
    int i = get_global_id(0);
    float f[9], density = 0.0f, u = 0.0f, v = 0.0f;
    for (int k = 0; k < 9; k++) {
        f[k] = before[k * cells + i - dx[k] - dy[k] * width];
        density += f[k], u += dx[k] * f[k], v += dy[k] * f[k];
    }
    u /= density, v /= density;
    for (int k = 0; k < 9; k++) {
        float along = dx[k] * u + dy[k] * v;
        float rest = 1.0f + 3.0f * along + 4.5f * along * along - 1.5f * (u * u + v * v);
        after[k * cells + i] = f[k] + 1.7f * (weights[(k + 3) / 4] * density * rest - f[k]);
    }
}
