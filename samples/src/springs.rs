//! A Rust block: many damped springs, each followed through time by one work-item.

use petrary::{Device, block, device};

use crate::Result;
use crate::timing::{Step, Times};

const SPRINGS: usize = 20_000;

/// Returns the final position of a spring that is released at 1. The host calls this function too.
#[device]
fn settle(stiffness: f32, damping: f32, dt: f32, steps: u32) -> f32 {
    let mut position = 1.0;
    let mut velocity = 0.0;
    for _ in 0..steps {
        velocity -= (stiffness * position + damping * velocity) * dt;
        position += velocity * dt;
    }
    position
}

pub fn run(device: &Device) -> Result<Times> {
    let damping = 0.4;
    let dt = 0.01;
    let steps = 200;
    let on_host: Vec<f32> = (0..SPRINGS).map(|i| 1.0 + i as f32 / 500.0).collect();

    let queue = device.queue()?;
    let stiffness = device.buffer(&on_host)?;
    let mut positions = device.zeros::<f32>(SPRINGS)?;
    let times = Times::of(|step| {
        let count = if let Step::Run = step { SPRINGS } else { 0 };
        queue
            .enqueue(count, block!(|i| positions[i] = settle(stiffness[i], damping, dt, steps)))?
            .wait()
    })?;

    // Rust contracts nothing, so the results are equal to the last bit.
    let expected = on_host.iter().map(|&stiffness| settle(stiffness, damping, dt, steps));
    match queue
        .read(&positions)?
        .into_iter()
        .zip(expected)
        .find(|(found, expected)| found != expected)
    {
        Some((found, expected)) => {
            Err(format!("a spring ends at {found}, and on the host at {expected}").into())
        }
        None => Ok(times),
    }
}
