@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u, place: Place) {
    let i = (id.y << 23) | id.x;
    var product = 0f;
    if i < n {
        product = a[i] * b[i];
    }
    let sum = group_sum(product, 0, place);
    if i % 256 == 0 {
        out[i / 256] = sum;
    }
}
