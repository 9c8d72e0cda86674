@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage> weights: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(32, 8)
fn NAME(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0f;
    for (var dy = 0u; dy < 7; dy++) {
        for (var dx = 0u; dx < 7; dx++) {
            sum += weights[dy * 7 + dx] * a[(id.y + dy) * (n + 6) + id.x + dx];
        }
    }
    out[id.y * n + id.x] = sum;
}
