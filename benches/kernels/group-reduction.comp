layout(binding = 0) restrict readonly buffer B0 { float a[]; };
layout(binding = 1) restrict buffer B1 { float results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x);
    results[i] = group_sum(a[i], 0) * n;
}
