//! Bodies that pull on each other: structs, methods and operators that serve the host and the
//! device alike.

use std::ops::{Add, Mul, Sub};

use petrary::{Device, Plain, block, device};

use crate::{Result, check};

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Vector(f32, f32, f32);

#[device]
impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

#[device]
impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1, self.2 - other.2)
    }
}

#[device]
impl Mul<f32> for Vector {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self(self.0 * factor, self.1 * factor, self.2 * factor)
    }
}

#[device]
impl Vector {
    fn squared(self) -> f32 {
        self.0 * self.0 + self.1 * self.1 + self.2 * self.2
    }
}

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Body {
    place: Vector,
    speed: Vector,
    mass: f32,
}

#[device]
impl Body {
    fn moved(mut self, all: &[Body], dt: f32) -> Self {
        for other in all {
            let towards = other.place - self.place;
            let squared = towards.squared() + 0.01;
            self.speed = self.speed + towards * (other.mass * dt / (squared * squared.sqrt()));
        }
        Self { place: self.place + self.speed * dt, ..self }
    }
}

pub fn run(device: &Device) -> Result<()> {
    let dt = 0.01;
    let steps = 4;
    let on_spiral = |turn: f32| Vector(turn.cos(), turn.sin(), 0.1) * turn.sqrt();
    let body = |k| Body {
        place: on_spiral(k as f32),
        speed: Vector(0.0, 0.0, 0.0),
        mass: 1.0 + (k % 3) as f32,
    };
    let mut bodies = Vec::from_iter((0..200).map(body));

    let queue = device.queue()?;
    let mut now = device.buffer(&bodies)?;
    let mut next = device.zeros::<Body>(bodies.len())?;
    for _ in 0..steps {
        queue.enqueue(now.len(), block!(|i| next[i] = now[i].moved(&now, dt)))?;
        std::mem::swap(&mut now, &mut next);
    }

    for _ in 0..steps {
        bodies = bodies.iter().map(|body| body.moved(&bodies, dt)).collect();
    }
    // A device may round a quotient or a root a little differently.
    let is_close =
        |(found, expected): (&Body, &Body)| (found.place - expected.place).squared() < 1e-10;
    check(
        &Vec::from_iter(queue.read(&now)?.iter().zip(&bodies).map(is_close)),
        bodies.iter().map(|_| true),
    )
}
