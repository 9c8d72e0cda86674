@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u) {
    let x = a[id.x];
    var low = x * vec4f(0, 1, 2, 3);
    var high = x * vec4f(4, 5, 6, 7);
    for (var done = 0u; done < n; done++) {
        low = low * 0.999 + x;
        high = high * 0.999 + x;
    }
    out[id.x] = dot(low + high, vec4f(1));
}
