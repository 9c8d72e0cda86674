// The price of a European call option, at 2% interest and 30% volatility.
float normal(float d) {
    float k = 1.0f / (1.0f + 0.2316419f * fabs(d));
    float series = k * (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302745f))));
    float tail = 0.39894228f * exp(-0.5f * d * d) * series;
    return d > 0.0f ? 1.0f - tail : tail;
}

kernel void NAME(global const float *restrict prices, global const float *restrict strikes,
                 global const float *restrict years, global float *restrict out, int n) {
    int i = get_global_id(0);
    if (i >= n)
        return;
    float price = prices[i], strike = strikes[i], time = years[i], spread = 0.3f * sqrt(time);
    float d = (log(price / strike) + 0.065f * time) / spread;
    out[i] = price * normal(d) - strike * exp(-0.02f * time) * normal(d - spread);
}
