// A filter of 7 by 7 on a square picture, which has a border of 3.
kernel void NAME(global const float *restrict a, global const float *restrict weights, global float *restrict out,
                 int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0.0f;
    for (int dy = 0; dy < 7; dy++)
        for (int dx = 0; dx < 7; dx++)
            sum += weights[dy * 7 + dx] * a[(y + dy) * (n + 6) + x + dx];
    out[y * n + x] = sum;
}
