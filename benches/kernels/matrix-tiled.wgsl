@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;
var<workgroup> left: array<array<f32, 16>, 16>;
var<workgroup> right: array<array<f32, 16>, 16>;

@compute @workgroup_size(16, 16)
fn NAME(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) own: vec3u) {
    var sum = 0f;
    for (var start = 0u; start < n; start += 16) {
        left[own.y][own.x] = a[id.y * n + start + own.x];
        right[own.y][own.x] = b[(start + own.y) * n + id.x];
        workgroupBarrier();
        for (var k = 0u; k < 16; k++) {
            sum += left[own.y][k] * right[k][own.x];
        }
        workgroupBarrier();
    }
    out[id.y * n + id.x] = sum;
}
