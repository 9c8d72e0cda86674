@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> bodies: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(64)
fn NAME(@builtin(global_invocation_id) id: vec3u) {
    let own = bodies[id.x].xyz;
    var pull = vec3f();
    for (var j = 0u; j < n; j++) {
        let other = bodies[j];
        let towards = other.xyz - own;
        let nearness = inverseSqrt(dot(towards, towards) + 0.01);
        pull += towards * (other.w * nearness * nearness * nearness);
    }
    out[id.x] = length(pull);
}
