@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;
var<workgroup> left: array<array<f32, 68>, 16>;
var<workgroup> right: array<array<f32, 64>, 16>;

@compute @workgroup_size(16, 16)
fn NAME(@builtin(local_invocation_id) own: vec3u, @builtin(workgroup_id) group: vec3u) {
    let corner = group.xy * 64;
    let mine = own.xy * 4;
    var sums = mat4x4f();
    for (var start = 0u; start < n; start += 16) {
        for (var part = 0u; part < 64; part += 16) {
            left[own.x][own.y + part] = a[(corner.y + own.y + part) * n + start + own.x];
            right[own.y][own.x + part] = b[(start + own.y) * n + corner.x + own.x + part];
        }
        workgroupBarrier();
        for (var k = 0u; k < 16; k++) {
            let row = vec4f(right[k][mine.x], right[k][mine.x + 1], right[k][mine.x + 2], right[k][mine.x + 3]);
            sums += mat4x4f(left[k][mine.y] * row, left[k][mine.y + 1] * row,
                            left[k][mine.y + 2] * row, left[k][mine.y + 3] * row);
        }
        workgroupBarrier();
    }
    for (var r = 0u; r < 4; r++) {
        for (var c = 0u; c < 4; c++) {
            out[(corner.y + mine.y + r) * n + corner.x + mine.x + c] = sums[r][c];
        }
    }
}
