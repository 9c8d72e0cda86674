#version 450
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { uint a[]; };
layout(binding = 1) restrict buffer B1 { uint results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x);
    uint state = a[i];
    for (int k = 0; k < n; k++) {
        state = (state ^ state >> 15) * 0x2c1b3c6du;
        state = (state << 13 | state >> 19) + k;
    }
    results[i] = state;
}
