#version 450
#extension GL_EXT_shader_atomic_float : require
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { uint a[]; };
layout(binding = 1) restrict readonly buffer B1 { float weights[]; };
layout(binding = 2) restrict buffer B2 { uint results[]; };
layout(push_constant) uniform Size { int n; };
shared float sums[256];

void main() {
    int t = int(gl_LocalInvocationID.x), stride = int(gl_NumWorkGroups.x * gl_WorkGroupSize.x);
    sums[t] = 0.0;
    barrier();
    for (int i = int(gl_GlobalInvocationID.x); i < n; i += stride)
        atomicAdd(sums[a[i] >> 24], weights[i]);
    barrier();
    // Many GPUs add floats only in shared memory.
    uint expected, found = 0;
    do {
        expected = found;
        found = atomicCompSwap(results[t], expected, floatBitsToUint(uintBitsToFloat(expected) + sums[t]));
    } while (found != expected);
}
