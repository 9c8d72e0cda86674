#version 450
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) restrict readonly buffer B0 { float xs[]; };
layout(binding = 1) restrict readonly buffer B1 { float ys[]; };
layout(binding = 2) restrict buffer B2 { uint results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int column = int(gl_GlobalInvocationID.x), row = int(gl_GlobalInvocationID.y);
    float cx = xs[column], cy = ys[row], x = 0.0, y = 0.0;
    uint steps = 0;
    while (steps < 256 && x * x + y * y <= 4.0) {
        float next = x * x - y * y + cx;
        y = 2.0 * x * y + cy;
        x = next;
        steps++;
    }
    results[row * n + column] = steps;
}
