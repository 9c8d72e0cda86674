#version 450
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) restrict readonly buffer B0 { float a[]; };
layout(binding = 1) restrict readonly buffer B1 { float b[]; };
layout(binding = 2) restrict buffer B2 { float results[]; };
layout(push_constant) uniform Size { int n; };
shared float left[16][16], right[16][16];

void main() {
    int x = int(gl_GlobalInvocationID.x), y = int(gl_GlobalInvocationID.y);
    int tx = int(gl_LocalInvocationID.x), ty = int(gl_LocalInvocationID.y);
    float sum = 0.0;
    for (int start = 0; start < n; start += 16) {
        left[ty][tx] = a[y * n + start + tx];
        right[ty][tx] = b[(start + ty) * n + x];
        barrier();
        for (int k = 0; k < 16; k++)
            sum += left[ty][k] * right[k][tx];
        barrier();
    }
    results[y * n + x] = sum;
}
