@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(64, 4)
fn NAME(@builtin(global_invocation_id) id: vec3u) {
    let i = id.y * n + id.x;
    var value = a[i];
    if id.x > 0 && id.y > 0 && id.x < n - 1 && id.y < n - 1 {
        value = 0.25 * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]) + b[i];
    }
    out[i] = value;
}
