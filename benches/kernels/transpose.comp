#version 450
layout(local_size_x = 32, local_size_y = 8) in;
layout(binding = 0) restrict readonly buffer B0 { float a[]; };
layout(binding = 1) restrict buffer B1 { float results[]; };
layout(push_constant) uniform Size { int n; };
shared float tile[32][33];

void main() {
    int tx = int(gl_LocalInvocationID.x), ty = int(gl_LocalInvocationID.y);
    int left = int(gl_WorkGroupID.x) * 32, top = int(gl_WorkGroupID.y) * 32;
    for (int k = 0; k < 32; k += 8)
        tile[ty + k][tx] = a[(top + ty + k) * n + left + tx];
    barrier();
    for (int k = 0; k < 32; k += 8)
        results[(left + ty + k) * n + top + tx] = tile[tx][ty + k];
}
