#version 450
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { float prices[]; };
layout(binding = 1) restrict readonly buffer B1 { float strikes[]; };
layout(binding = 2) restrict readonly buffer B2 { float years[]; };
layout(binding = 3) restrict buffer B3 { float results[]; };
layout(push_constant) uniform Size { int n; };

float normal(float d) {
    float k = 1.0 / (1.0 + 0.2316419 * abs(d));
    float series = k * (0.31938153 + k * (-0.35656378 + k * (1.7814779 + k * (-1.821256 + k * 1.3302745))));
    float tail = 0.39894228 * exp(-0.5 * d * d) * series;
    return d > 0.0 ? 1.0 - tail : tail;
}

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x);
    if (i >= n)
        return;
    float price = prices[i], strike = strikes[i], time = years[i], spread = 0.3 * sqrt(time);
    float d = (log(price / strike) + 0.065 * time) / spread;
    results[i] = price * normal(d) - strike * exp(-0.02 * time) * normal(d - spread);
}
