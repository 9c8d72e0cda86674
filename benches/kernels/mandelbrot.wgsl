@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> xs: array<f32>;
@group(0) @binding(2) var<storage> ys: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

@compute @workgroup_size(16, 16)
fn NAME(@builtin(global_invocation_id) id: vec3u) {
    let c = vec2f(xs[id.x], ys[id.y]);
    var z = vec2f();
    var steps = 0u;
    while steps < 256 && dot(z, z) <= 4 {
        z = vec2f(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
        steps++;
    }
    out[id.y * n + id.x] = steps;
}
