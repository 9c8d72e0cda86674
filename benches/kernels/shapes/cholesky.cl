// Factors a small matrix for each work-item, in triangular loops.
kernel void NAME(global float *restrict matrices, int n) {
    int item = get_global_id(0);
    float a[6][6];
    for (int i = 0; i < 6; i++)
        for (int j = 0; j <= i; j++)
            a[i][j] = matrices[(6 * i + j) * n + item];
    UNROLL
    for (int j = 0; j < 6; j++) {
        float scale = rsqrt(a[j][j]);
        UNROLL
        for (int i = j; i < 6; i++)
            a[i][j] *= scale;
        UNROLL
        for (int k = j + 1; k < 6; k++) {
            UNROLL
            for (int i = k; i < 6; i++)
                a[i][k] -= a[i][j] * a[k][j];
        }
    }
    for (int i = 0; i < 6; i++)
        for (int j = 0; j <= i; j++)
            matrices[(6 * i + j) * n + item] = a[i][j];
}
