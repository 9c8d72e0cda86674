// The gradient of the weights of filters with 4 taps, over channels of `n` samples. The launch is small, and its
// groups have short rows. Each work-item reads its own vectors in a long loop.
float total(float4 parts) { return parts.x + parts.y + parts.z + parts.w; }

kernel void NAME(global const float *channels, global const float4 *errors, global float4 *out, int n) {
    int filter = get_global_id(0), channel = get_global_id(1);
    global const float *samples = channels + channel * (n + 4);
    float4 tap0 = 0.0f, tap1 = 0.0f, tap2 = 0.0f, tap3 = 0.0f;
    for (int t = 0; t < n / 4; t++) {
        float4 error = errors[filter * (n / 4) + t];
        tap0 += error * vload4(t, samples);
        tap1 += error * vload4(t, samples + 1);
        tap2 += error * vload4(t, samples + 2);
        tap3 += error * vload4(t, samples + 3);
    }
    out[channel * get_global_size(0) + filter] = (float4)(total(tap0), total(tap1), total(tap2), total(tap3));
}
