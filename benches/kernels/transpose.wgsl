@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<workgroup> tile: array<array<f32, 33>, 32>;

@compute @workgroup_size(32, 8)
fn NAME(@builtin(local_invocation_id) own: vec3u, @builtin(workgroup_id) group: vec3u) {
    let corner = group.xy * 32;
    for (var k = 0u; k < 32; k += 8) {
        tile[own.y + k][own.x] = a[(corner.y + own.y + k) * n + corner.x + own.x];
    }
    workgroupBarrier();
    for (var k = 0u; k < 32; k += 8) {
        out[(corner.x + own.y + k) * n + corner.y + own.x] = tile[own.x][own.y + k];
    }
}
