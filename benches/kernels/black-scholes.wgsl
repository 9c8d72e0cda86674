@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage> prices: array<f32>;
@group(0) @binding(2) var<storage> strikes: array<f32>;
@group(0) @binding(3) var<storage> years: array<f32>;
@group(0) @binding(4) var<storage, read_write> out: array<f32>;

fn normal(d: f32) -> f32 {
    let k = 1 / (1 + 0.2316419 * abs(d));
    let series = k * (0.31938153 + k * (-0.35656378 + k * (1.7814779 + k * (-1.821256 + k * 1.3302745))));
    let tail = 0.39894228 * exp(-0.5 * d * d) * series;
    return select(tail, 1 - tail, d > 0);
}

@compute @workgroup_size(256)
fn NAME(@builtin(global_invocation_id) id: vec3u) {
    let i = (id.y << 23) | id.x;
    if i >= n {
        return;
    }
    let price = prices[i];
    let strike = strikes[i];
    let time = years[i];
    let spread = 0.3 * sqrt(time);
    let d = (log(price / strike) + 0.065 * time) / spread;
    out[i] = price * normal(d) - strike * exp(-0.02 * time) * normal(d - spread);
}
