#version 450
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { uint a[]; };
layout(binding = 1) restrict buffer B1 { uint results[]; };
layout(push_constant) uniform Size { int n; };
shared uint rows[2][256];

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x), t = int(gl_LocalInvocationID.x), row = 0;
    uint sum = i < n ? a[i] : 0;
    for (int back = 1; back < 256; back *= 2, row ^= 1) {
        rows[row][t] = sum;
        barrier();
        if (t >= back)
            sum += rows[row][t - back];
    }
    if (i < n)
        results[i] = sum;
}
