// Keeps the eight least distances in order, in a loop that a `continue` and a `break` cut short.
kernel void NAME(global const float *restrict points, global float *restrict out, int n) {
    int i = get_global_id(0);
    float own = points[i], best[8];
    for (int k = 0; k < 8; k++)
        best[k] = 1e30f;
#pragma unroll 1
    for (int other = 0; other < n; other++) {
        float distance = fabs(points[other] - own);
        if (distance >= best[7])
            continue;
        best[7] = distance;
        UNROLL
        for (int k = 7; k > 0; k--) {
            if (best[k - 1] <= best[k])
                break;
            float larger = best[k - 1];
            best[k - 1] = best[k];
            best[k] = larger;
        }
    }
    for (int k = 0; k < 8; k++)
        out[8 * i + k] = best[k];
}
