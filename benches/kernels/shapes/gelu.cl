// The activation of a transformer, after a bias whose index needs a remainder.
kernel void NAME(global const float *restrict in, global const float *restrict bias, global float *restrict out) {
    int i = get_global_id(0);
    float x = in[i] + bias[i % 3072];
    out[i] = 0.5f * x * (1.0f + erf(x * 0.70710678f));
}
