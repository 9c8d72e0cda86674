#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { uvec2 a[]; };
layout(binding = 1) restrict buffer B1 { uvec2 results[]; };
layout(push_constant) uniform Size { int n; };
shared float parts[2][256];

vec4 widen(uvec2 bits) { return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y)); }

float group_max(float x, int row) {
    x = subgroupMax(x);
    if (gl_SubgroupInvocationID == 0)
        parts[row][gl_SubgroupID] = x;
    barrier();
    x = -3.4e38;
    for (uint k = gl_SubgroupInvocationID; k < gl_NumSubgroups; k += gl_SubgroupSize)
        x = max(x, parts[row][k]);
    return subgroupMax(x);
}

float group_sum(float x, int row) {
    x = subgroupAdd(x);
    if (gl_SubgroupInvocationID == 0)
        parts[row][gl_SubgroupID] = x;
    barrier();
    x = 0.0;
    for (uint k = gl_SubgroupInvocationID; k < gl_NumSubgroups; k += gl_SubgroupSize)
        x = x + parts[row][k];
    return subgroupAdd(x);
}

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x);
    vec4 x = widen(a[i]) * float(n);
    x = exp(x - group_max(max(max(x.x, x.y), max(x.z, x.w)), 0));
    x *= 1.0 / group_sum(x.x + x.y + x.z + x.w, 1);
    results[i] = uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw));
}
