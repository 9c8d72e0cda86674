#version 450
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) restrict readonly buffer B0 { float a[]; };
layout(binding = 1) restrict readonly buffer B1 { float b[]; };
layout(binding = 2) restrict buffer B2 { float results[]; };
layout(push_constant) uniform Size { int n; };
shared float left[16][68], right[16][64];

void main() {
    int tx = int(gl_LocalInvocationID.x), ty = int(gl_LocalInvocationID.y);
    int x = int(gl_WorkGroupID.x) * 64, y = int(gl_WorkGroupID.y) * 64;
    float sums[4][4];
    for (int r = 0; r < 4; r++)
        for (int c = 0; c < 4; c++)
            sums[r][c] = 0.0;
    for (int start = 0; start < n; start += 16) {
        for (int part = 0; part < 64; part += 16) {
            left[tx][ty + part] = a[(y + ty + part) * n + start + tx];
            right[ty][tx + part] = b[(start + ty) * n + x + tx + part];
        }
        barrier();
        for (int k = 0; k < 16; k++)
            for (int r = 0; r < 4; r++)
                for (int c = 0; c < 4; c++)
                    sums[r][c] += left[k][ty * 4 + r] * right[k][tx * 4 + c];
        barrier();
    }
    for (int r = 0; r < 4; r++)
        for (int c = 0; c < 4; c++)
            results[(y + ty * 4 + r) * n + x + tx * 4 + c] = sums[r][c];
}
