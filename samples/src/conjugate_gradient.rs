//! Solves Poisson's equation on a square grid by conjugate gradients.
//!
//! The dot products stay on the device, where the next launches read them. So a step is recorded
//! once, and the host only looks at the residual after each round of replays.

use petrary::{Buffer, Device, Queue, algorithms, block, device};

use crate::Result;

const SIDE: usize = 24;
const LEN: usize = SIDE * SIDE;
const STEPS_IN_A_ROUND: usize = 10;
/// The length of the final residual, as a share of the first.
const TOLERANCE: f32 = 1e-4;

/// Returns row `i` of the matrix times `x`: the five-point Laplacian, with zeros around the grid.
#[device]
fn laplacian(x: &[f32], i: usize) -> f32 {
    let column = i % SIDE;
    let left = if column > 0 { x[i - 1] } else { 0.0 };
    let right = if column < SIDE - 1 { x[i + 1] } else { 0.0 };
    let above = if i >= SIDE { x[i - SIDE] } else { 0.0 };
    let below = if i < LEN - SIDE { x[i + SIDE] } else { 0.0 };
    4.0 * x[i] - left - right - above - below
}

/// Divides, but gives 0 for the steps of a round that come after an exact solution.
#[device]
fn ratio(numerator: f32, denominator: f32) -> f32 {
    if denominator > 0.0 { numerator / denominator } else { 0.0 }
}

/// Returns the solution, and the number of steps that it took.
fn solve(queue: &Queue, source: &[f32]) -> Result<(Buffer<f32>, usize)> {
    let device = queue.device();
    let mut x = device.zeros::<f32>(LEN)?;
    let mut residual = device.buffer(source)?;
    let mut direction = device.buffer(source)?;
    let mut product = device.scratch::<f32>(LEN)?;
    let mut norm = algorithms::sum(queue, LEN, block!(|i| residual[i] * residual[i]))?;
    let goal = TOLERANCE * TOLERANCE * queue.read(&norm)?[0];

    let mut step = queue.sequence();
    step.enqueue(LEN, block!(|i| product[i] = laplacian(&direction, i)))?;
    let curvature = algorithms::sum(&mut step, LEN, block!(|i| direction[i] * product[i]))?;
    let advance = block!(|i| {
        let distance = ratio(norm[0], curvature[0]);
        x[i] += distance * direction[i];
        residual[i] -= distance * product[i];
    });
    step.enqueue(LEN, advance)?;
    let new_norm = algorithms::sum(&mut step, LEN, block!(|i| residual[i] * residual[i]))?;
    let turn = block!(|i| direction[i] = residual[i] + ratio(new_norm[0], norm[0]) * direction[i]);
    step.enqueue(LEN, turn)?;
    step.enqueue(1, block!(|| norm[0] = new_norm[0]))?;

    for round in 1..=LEN / STEPS_IN_A_ROUND {
        for _ in 0..STEPS_IN_A_ROUND {
            step.replay()?;
        }
        if queue.read(&norm)?[0] <= goal {
            return Ok((x, round * STEPS_IN_A_ROUND));
        }
    }
    Err("the solver does not converge".into())
}

pub fn run(device: &Device) -> Result<usize> {
    let source = Vec::from_iter((0..LEN).map(|i| (i * 7919 % 100) as f32 / 50.0 - 1.0));
    let queue = device.queue()?;
    let (x, steps) = solve(&queue, &source)?;

    // The true residual drifts a little from the one that the steps update.
    let x = queue.read(&x)?;
    let error: f32 = (0..LEN).map(|i| (laplacian(&x, i) - source[i]).powi(2)).sum();
    let first: f32 = source.iter().map(|value| value * value).sum();
    match (error / first).sqrt() {
        share if share <= 2.0 * TOLERANCE => Ok(steps),
        share => Err(format!("the residual is still {share} of the source").into()),
    }
}
