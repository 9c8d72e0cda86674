#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;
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
