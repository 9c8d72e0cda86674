@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;
var<workgroup> parts: array<f32, 256>;

struct Place {
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_id) index: u32,
    @builtin(num_subgroups) count: u32,
}

fn group_sum(own: f32, place: Place) -> f32 {
    var x = subgroupAdd(own);
    if place.lane == 0 {
        parts[place.index] = x;
    }
    workgroupBarrier();
    x = 0f;
    for (var k = place.lane; k < place.count; k += place.size) {
        x = x + parts[k];
    }
    return subgroupAdd(x);
}

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u, place: Place) {
    let i = (id.y << 23) | id.x;
    var product = 0f;
    if i < n {
        product = a[i] * b[i];
    }
    let sum = group_sum(product, place);
    if i % 256 == 0 {
        out[i / 256] = sum;
    }
}
