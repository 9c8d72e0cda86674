__device__ float normal(float d) {
    float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float series = k * (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302745f))));
    float tail = 0.39894228f * expf(-0.5f * d * d) * series;
    return d > 0.0f ? 1.0f - tail : tail;
}

extern "C" __global__ void NAME(const float *__restrict__ prices, const float *__restrict__ strikes,
                                const float *__restrict__ years, float *__restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float price = prices[i], strike = strikes[i], time = years[i], spread = 0.3f * sqrtf(time);
    float d = (logf(price / strike) + 0.065f * time) / spread;
    out[i] = price * normal(d) - strike * expf(-0.02f * time) * normal(d - spread);
}
