layout(binding = 0) restrict readonly buffer B0 { float a[]; };
layout(binding = 1) restrict readonly buffer B1 { float b[]; };
layout(binding = 2) restrict buffer B2 { float results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x);
    float sum = group_sum(i < n ? a[i] * b[i] : 0.0, 0);
    if (gl_LocalInvocationID.x == 0)
        results[i / 256] = sum;
}
