#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { float a[]; };
layout(binding = 1) restrict readonly buffer B1 { float b[]; };
layout(binding = 2) restrict buffer B2 { float results[]; };
layout(push_constant) uniform Size { int n; };
shared float parts[256];

float group_sum(float x) {
    x = subgroupAdd(x);
    if (gl_SubgroupInvocationID == 0)
        parts[gl_SubgroupID] = x;
    barrier();
    x = 0.0;
    for (uint k = gl_SubgroupInvocationID; k < gl_NumSubgroups; k += gl_SubgroupSize)
        x = x + parts[k];
    return subgroupAdd(x);
}

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x);
    float sum = group_sum(i < n ? a[i] * b[i] : 0.0);
    if (gl_LocalInvocationID.x == 0)
        results[i / 256] = sum;
}
