@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u) {
    let i = (id.y << 23) | id.x;
    var state = a[i];
    for (var k = 0u; k < n; k++) {
        state = (state ^ (state >> 15)) * 0x2c1b3c6du;
        state = ((state << 13) | (state >> 19)) + k;
    }
    out[i] = state;
}
