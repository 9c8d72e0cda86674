// One step of heat flow on a square, whose edge is fixed. `b` is the heat that is added.
kernel void NAME(global const float *restrict a, global const float *restrict b, global float *restrict out, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    int i = y * n + x;
    float value = a[i];
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        value = 0.25f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]) + b[i];
    out[i] = value;
}
