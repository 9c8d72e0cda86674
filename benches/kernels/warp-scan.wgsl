@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
var<workgroup> totals: array<u32, 256>;

@compute @workgroup_size(256)
fn NAME(@builtin(workgroup_id) group: vec3u, @builtin(subgroup_id) index: u32, @builtin(subgroup_size) size: u32,
        @builtin(subgroup_invocation_id) lane: u32) {
    let i = ((group.y << 15) | group.x) * 256 + index * size + lane;
    var sum = 0u;
    if i < n {
        sum = a[i];
    }
    sum = subgroupInclusiveAdd(sum);
    if lane == size - 1 {
        totals[index] = sum;
    }
    workgroupBarrier();
    var before = 0u;
    for (var k = lane; k < index; k += size) {
        before += totals[k];
    }
    sum += subgroupAdd(before);
    if i < n {
        out[i] = sum;
    }
}
