@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<vec2u>;
@group(0) @binding(2) var<storage> gains: array<vec2u>;
@group(0) @binding(3) var<storage> biases: array<vec2u>;
@group(0) @binding(4) var<storage, read_write> out: array<vec2u>;

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u, place: Place) {
    let i = (id.y << 23) | id.x;
    var x = widen(a[i]);
    x -= vec4f(group_sum(x.x + x.y + x.z + x.w, 0, place) / f32(n));
    x *= inverseSqrt(group_sum(dot(x, x), 1, place) / f32(n) + 1e-5);
    x = x * widen(gains[i % 256]) + widen(biases[i % 256]);
    out[i] = vec2u(pack2x16float(x.xy), pack2x16float(x.zw));
}
