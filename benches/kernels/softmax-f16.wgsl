@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<vec2u>;
@group(0) @binding(2) var<storage, read_write> out: array<vec2u>;

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u, place: Place) {
    let i = (id.y << 23) | id.x;
    var x = widen(a[i]) * f32(n);
    x = exp(x - group_max(max(max(x.x, x.y), max(x.z, x.w)), 0, place));
    x *= 1 / group_sum(x.x + x.y + x.z + x.w, 1, place);
    out[i] = vec2u(pack2x16float(x.xy), pack2x16float(x.zw));
}
