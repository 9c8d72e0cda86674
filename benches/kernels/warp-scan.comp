#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { uint a[]; };
layout(binding = 1) restrict buffer B1 { uint results[]; };
layout(push_constant) uniform Size { int n; };
shared uint totals[256];

void main() {
    uint lane = gl_SubgroupInvocationID, before = 0;
    int i = int((gl_WorkGroupID.y << 15 | gl_WorkGroupID.x) * 256 + gl_SubgroupID * gl_SubgroupSize + lane);
    uint sum = subgroupInclusiveAdd(i < n ? a[i] : 0);
    if (lane == gl_SubgroupSize - 1)
        totals[gl_SubgroupID] = sum;
    barrier();
    for (uint k = lane; k < gl_SubgroupID; k += gl_SubgroupSize)
        before += totals[k];
    sum += subgroupAdd(before);
    if (i < n)
        results[i] = sum;
}
