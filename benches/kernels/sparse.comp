#version 450
layout(local_size_x = 128) in;
layout(binding = 0) restrict readonly buffer B0 { int starts[]; };
layout(binding = 1) restrict readonly buffer B1 { int columns[]; };
layout(binding = 2) restrict readonly buffer B2 { float values[]; };
layout(binding = 3) restrict readonly buffer B3 { float x[]; };
layout(binding = 4) restrict buffer B4 { float results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int row = int(gl_GlobalInvocationID.x);
    if (row >= n)
        return;
    float sum = 0.0;
    for (int k = starts[row], end = starts[row + 1]; k < end; k++)
        sum += values[k] * x[columns[k]];
    results[row] = sum;
}
