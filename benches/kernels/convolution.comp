#version 450
layout(local_size_x = 32, local_size_y = 8) in;
layout(binding = 0) restrict readonly buffer B0 { float a[]; };
layout(binding = 1) restrict readonly buffer B1 { float weights[]; };
layout(binding = 2) restrict buffer B2 { float results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int x = int(gl_GlobalInvocationID.x), y = int(gl_GlobalInvocationID.y);
    float sum = 0.0;
    for (int dy = 0; dy < 7; dy++)
        for (int dx = 0; dx < 7; dx++)
            sum += weights[dy * 7 + dx] * a[(y + dy) * (n + 6) + x + dx];
    results[y * n + x] = sum;
}
