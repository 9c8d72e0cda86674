// The size of the pull on each of `n` bodies from all others. A body is a place and a mass.
kernel void NAME(global const float4 *restrict bodies, global float *restrict out, int n) {
    int i = get_global_id(0);
    float4 own = bodies[i];
    float x = 0.0f, y = 0.0f, z = 0.0f;
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
        float nearness = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
        float strength = other.w * nearness * nearness * nearness;
        x += dx * strength;
        y += dy * strength;
        z += dz * strength;
    }
    out[i] = sqrt(x * x + y * y + z * z);
}
