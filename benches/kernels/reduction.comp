#version 450
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { float a[]; };
layout(binding = 1) restrict readonly buffer B1 { float b[]; };
layout(binding = 2) restrict buffer B2 { float results[]; };
layout(push_constant) uniform Size { int n; };
shared float sums[256];

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x), t = int(gl_LocalInvocationID.x);
    sums[t] = i < n ? a[i] * b[i] : 0.0;
    for (int width = 128; width > 0; width /= 2) {
        barrier();
        if (t < width)
            sums[t] += sums[t + width];
    }
    if (t == 0)
        results[gl_WorkGroupID.y << 15 | gl_WorkGroupID.x] = sums[0];
}
