layout(binding = 0) restrict readonly buffer B0 { uvec2 a[]; };
layout(binding = 1) restrict buffer B1 { uvec2 results[]; };
layout(push_constant) uniform Size { int n; };

void main() {
    int i = int(gl_GlobalInvocationID.y << 23 | gl_GlobalInvocationID.x);
    vec4 x = widen(a[i]) * float(n);
    x = exp(x - group_max(max(max(x.x, x.y), max(x.z, x.w)), 0));
    x *= 1.0 / group_sum(x.x + x.y + x.z + x.w, 1);
    results[i] = uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw));
}
