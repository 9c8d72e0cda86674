layout(binding = 0) restrict readonly buffer B0 { uvec2 a[]; };
layout(binding = 1) restrict readonly buffer B1 { uvec2 gains[]; };
layout(binding = 2) restrict readonly buffer B2 { uvec2 biases[]; };
layout(binding = 3) restrict buffer B3 { uvec2 results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x);
    vec4 x = widen(a[i]);
    x -= group_sum(x.x + x.y + x.z + x.w, 0) / n;
    x *= inversesqrt(group_sum(dot(x, x), 1) / n + 1e-5);
    x = x * widen(gains[gl_LocalInvocationID.x]) + widen(biases[gl_LocalInvocationID.x]);
    results[i] = uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw));
}
