extern "C" __global__ void NAME(const float4 *__restrict__ bodies, float *__restrict__ out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 own = bodies[i];
    float x = 0.0f, y = 0.0f, z = 0.0f;
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
        float nearness = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float strength = other.w * nearness * nearness * nearness;
        x += dx * strength;
        y += dy * strength;
        z += dz * strength;
    }
    out[i] = sqrtf(x * x + y * y + z * z);
}
