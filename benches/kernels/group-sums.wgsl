var<workgroup> parts: array<array<f32, 256>, 2>;

struct Place {
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_id) index: u32,
    @builtin(num_subgroups) count: u32,
}

fn widen(bits: vec2u) -> vec4f { return vec4f(unpack2x16float(bits.x), unpack2x16float(bits.y)); }

fn group_max(own: f32, row: u32, place: Place) -> f32 {
    var x = subgroupMax(own);
    if place.lane == 0 {
        parts[row][place.index] = x;
    }
    workgroupBarrier();
    x = -3.4e38f;
    for (var k = place.lane; k < place.count; k += place.size) {
        x = max(x, parts[row][k]);
    }
    return subgroupMax(x);
}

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
