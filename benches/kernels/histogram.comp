#version 450
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { uint a[]; };
layout(binding = 1) restrict buffer B1 { uint results[]; };
layout(push_constant) uniform Size { int n; };
shared uint counts[256];

void main() {
    int t = int(gl_LocalInvocationID.x), stride = int(gl_NumWorkGroups.x * gl_WorkGroupSize.x);
    counts[t] = 0;
    barrier();
    for (int i = int(gl_GlobalInvocationID.x); i < n; i += stride)
        atomicAdd(counts[a[i] >> 24], 1);
    barrier();
    atomicAdd(results[t], counts[t]);
}
