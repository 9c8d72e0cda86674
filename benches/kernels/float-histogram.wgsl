// WGSL has no atomics on floats, so each sum is exchanged until it holds.
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> a: array<u32>;
@group(0) @binding(2) var<storage> weights: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<atomic<u32>>;
var<workgroup> sums: array<atomic<u32>, 256>;

fn plus(bits: u32, x: f32) -> u32 { return bitcast<u32>(bitcast<f32>(bits) + x); }

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32,
        @builtin(num_workgroups) groups: vec3u) {
    atomicStore(&sums[t], 0u);
    workgroupBarrier();
    for (var i = id.x; i < n; i += groups.x * 256) {
        let bin = a[i] >> 24;
        loop {
            let old = atomicLoad(&sums[bin]);
            if atomicCompareExchangeWeak(&sums[bin], old, plus(old, weights[i])).exchanged {
                break;
            }
        }
    }
    workgroupBarrier();
    let sum = bitcast<f32>(atomicLoad(&sums[t]));
    loop {
        let old = atomicLoad(&out[t]);
        if atomicCompareExchangeWeak(&out[t], old, plus(old, sum)).exchanged {
            break;
        }
    }
}
