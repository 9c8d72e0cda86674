// Two layers of a small network, with maths functions called in loops over arrays.
kernel void NAME(global const float *restrict in, global const float *restrict weights, global float *restrict out) {
    int i = get_global_id(0);
    float x[4], hidden[16], scores[4], total = 0.0f;
    for (int k = 0; k < 4; k++)
        x[k] = in[4 * i + k];
    UNROLL
    for (int unit = 0; unit < 16; unit++) {
        float sum = 0.0f;
        for (int k = 0; k < 4; k++)
            sum += weights[4 * unit + k] * x[k];
        hidden[unit] = tanh(sum);
    }
    UNROLL
    for (int unit = 0; unit < 4; unit++) {
        float sum = 0.0f;
        for (int k = 0; k < 16; k++)
            sum += weights[64 + 16 * unit + k] * hidden[k];
        total += scores[unit] = exp(sum);
    }
    for (int unit = 0; unit < 4; unit++)
        out[4 * i + unit] = scores[unit] / total;
}
