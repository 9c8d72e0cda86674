#version 450
layout(local_size_x = 2, local_size_x_id = 7) in;
layout(set = 0, binding = 3) buffer Y { float y[]; };
layout(set = 1, binding = 0) readonly buffer X { float values[]; } x;
layout(set = 1, binding = 1) uniform Extra { vec4 extra; };
layout(push_constant) uniform Scalars { float a; int n; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    y[i] += a * x.values[i] + float(n) + extra.w * float(gl_WorkGroupSize.x);
}
