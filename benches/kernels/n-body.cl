// Bound by arithmetic: the size of the pull on each of `n` equal bodies in a plane, from all others.
kernel void NAME(global const float *a, global const float *b, global float *out, int n) {
    int i = get_global_id(0);
    float x = a[i], y = b[i], pull_x = 0.0f, pull_y = 0.0f;
    for (int j = 0; j < n; j++) {
        float dx = a[j] - x, dy = b[j] - y;
        float square = dx * dx + dy * dy + 0.01f;
        float strength = 1.0f / (square * sqrt(square));
        pull_x += dx * strength;
        pull_y += dy * strength;
    }
    out[i] = sqrt(pull_x * pull_x + pull_y * pull_y);
}
