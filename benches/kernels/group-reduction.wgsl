@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u, place: Place) {
    let i = (id.y << 23) | id.x;
    out[i] = group_sum(a[i], 0, place) * f32(n);
}
