@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;
var<workgroup> sums: array<f32, 256>;

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) own: vec3u) {
    let i = (id.y << 23) | id.x;
    let t = own.x;
    var product = 0f;
    if i < n {
        product = a[i] * b[i];
    }
    sums[t] = product;
    for (var width = 128u; width > 0; width /= 2) {
        workgroupBarrier();
        if t < width {
            sums[t] += sums[t + width];
        }
    }
    if t == 0 {
        out[i / 256] = sums[0];
    }
}
