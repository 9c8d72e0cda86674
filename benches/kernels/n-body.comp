#version 450
layout(local_size_x = 64) in;
layout(binding = 0) restrict readonly buffer B0 { vec4 bodies[]; };
layout(binding = 1) restrict buffer B1 { float results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int i = int(gl_GlobalInvocationID.x);
    vec4 own = bodies[i];
    float x = 0.0, y = 0.0, z = 0.0;
    for (int j = 0; j < n; j++) {
        vec4 other = bodies[j];
        float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
        float nearness = inversesqrt(dx * dx + dy * dy + dz * dz + 0.01);
        float strength = other.w * nearness * nearness * nearness;
        x += dx * strength;
        y += dy * strength;
        z += dz * strength;
    }
    results[i] = sqrt(x * x + y * y + z * z);
}
