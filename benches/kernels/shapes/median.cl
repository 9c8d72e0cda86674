// The median of a window of 5 by 5, by a partial sort whose inner loop starts at the outer counter.
kernel void NAME(global const float *restrict in, global float *restrict out, int width) {
    int i = get_global_id(0);
    float window[25];
    UNROLL
    for (int k = 0; k < 25; k++)
        window[k] = in[i + k / 5 * width + k % 5];
    UNROLL
    for (int low = 0; low < 13; low++) {
        UNROLL
        for (int other = low + 1; other < 25; other++) {
            float least = fmin(window[low], window[other]);
            window[other] = fmax(window[low], window[other]);
            window[low] = least;
        }
    }
    out[i] = window[12];
}
