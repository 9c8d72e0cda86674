@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
var<workgroup> rows: array<array<u32, 256>, 2>;

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) own: vec3u) {
    let i = (id.y << 23) | id.x;
    var sum = 0u;
    var row = 0u;
    if i < n {
        sum = a[i];
    }
    for (var back = 1u; back < 256; back *= 2) {
        rows[row][own.x] = sum;
        workgroupBarrier();
        if own.x >= back {
            sum += rows[row][own.x - back];
        }
        row ^= 1;
    }
    if i < n {
        out[i] = sum;
    }
}
