@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<vec2u>;
@group(0) @binding(2) var<storage> gains: array<vec2u>;
@group(0) @binding(3) var<storage> biases: array<vec2u>;
@group(0) @binding(4) var<storage, read_write> out: array<vec2u>;
var<workgroup> parts: array<array<f32, 256>, 2>;

struct Place {
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_id) index: u32,
    @builtin(num_subgroups) count: u32,
}

fn widen(bits: vec2u) -> vec4f { return vec4f(unpack2x16float(bits.x), unpack2x16float(bits.y)); }

fn group_sum(own: f32, row: u32, place: Place) -> f32 {
    var x = subgroupAdd(own);
    if place.lane == 0 {
        parts[row][place.index] = x;
    }
    workgroupBarrier();
    x = 0f;
    for (var k = place.lane; k < place.count; k += place.size) {
        x = x + parts[row][k];
    }
    return subgroupAdd(x);
}

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u, place: Place) {
    let i = (id.y << 23) | id.x;
    var x = widen(a[i]);
    x -= vec4f(group_sum(x.x + x.y + x.z + x.w, 0, place) / f32(n));
    x *= inverseSqrt(group_sum(dot(x, x), 1, place) / f32(n) + 1e-5);
    x = x * widen(gains[i % 256]) + widen(biases[i % 256]);
    out[i] = vec2u(pack2x16float(x.xy), pack2x16float(x.zw));
}
