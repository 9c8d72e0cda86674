#version 450
layout(local_size_x = 256) in;
layout(binding = 0) restrict readonly buffer B0 { float a[]; };
layout(binding = 1) restrict buffer B1 { float results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int i = int(gl_GlobalInvocationID.x);
    float x = a[i], sums[8];
    for (int k = 0; k < 8; k++)
        sums[k] = x * k;
    for (int pass = 0; pass < n; pass++)
        for (int k = 0; k < 8; k++)
            sums[k] = sums[k] * 0.999 + x;
    results[i] = sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}
