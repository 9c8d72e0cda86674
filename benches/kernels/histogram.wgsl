@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<atomic<u32>>;
var<workgroup> counts: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) own: vec3u,
        @builtin(num_workgroups) groups: vec3u) {
    atomicStore(&counts[own.x], 0u);
    workgroupBarrier();
    for (var i = id.x; i < n; i += groups.x * 256) {
        atomicAdd(&counts[a[i] >> 24], 1u);
    }
    workgroupBarrier();
    atomicAdd(&out[own.x], atomicLoad(&counts[own.x]));
}
