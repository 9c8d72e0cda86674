// The steps, up to 256, that each point of a grid takes to escape.
kernel void NAME(global const float *restrict xs, global const float *restrict ys, global uint *restrict out, int n) {
    int column = get_global_id(0), row = get_global_id(1);
    float cx = xs[column], cy = ys[row], x = 0.0f, y = 0.0f;
    uint steps = 0;
    while (steps < 256 && x * x + y * y <= 4.0f) {
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
        steps++;
    }
    out[row * n + column] = steps;
}
