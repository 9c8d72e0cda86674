#version 450
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { vec4 a[]; };
layout(binding = 1) restrict buffer B1 { vec4 results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x);
    if (i < n)
        results[i] = a[i];
}
