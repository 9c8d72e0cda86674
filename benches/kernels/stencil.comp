#version 450
layout(local_size_x = 64, local_size_y = 4) in;
layout(binding = 0) restrict readonly buffer B0 { float a[]; };
layout(binding = 1) restrict readonly buffer B1 { float b[]; };
layout(binding = 2) restrict buffer B2 { float results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int x = int(gl_GlobalInvocationID.x), y = int(gl_GlobalInvocationID.y);
    int i = y * n + x;
    float value = a[i];
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        value = 0.25 * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]) + b[i];
    results[i] = value;
}
