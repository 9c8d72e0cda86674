//! The Mandelbrot set, with work only where it has detail: a tile whose whole border has one colour
//! is filled with that, and any other enqueues its quarters.

use image::{Rgba, RgbaImage};
use petrary::{Device, block, device, enqueue};

use crate::{Result, check};

const WIDTH: usize = 512;
const HEIGHT: usize = 384;
const TILE: usize = 32;
const LIMIT: u32 = 96;

#[device]
fn steps_to_escape(x: usize, y: usize) -> u32 {
    let c = (x as f32 * 0.0065 - 2.3, y as f32 * 0.0065 - 1.25);
    let mut re = 0.0;
    let mut im = 0.0;
    let mut steps = 0;
    while steps < LIMIT && re * re + im * im < 4.0 {
        (re, im) = (re * re - im * im + c.0, 2.0 * re * im + c.1);
        steps += 1;
    }
    steps
}

#[device]
fn border_has(steps: u32, left: usize, top: usize, size: usize) -> bool {
    for k in 0..size {
        for (x, y) in [(k, 0), (k, size - 1), (0, k), (size - 1, k)] {
            if steps_to_escape(left + x, top + y) != steps {
                return false;
            }
        }
    }
    true
}

#[device]
fn draw(left: usize, top: usize, size: usize, pixels: &mut [u32]) {
    let corner = steps_to_escape(left, top);
    let half = size / 2;
    if border_has(corner, left, top, size) {
        enqueue([size, size], |[x, y]| pixels[(top + y) * WIDTH + left + x] = corner);
    } else if size <= 8 {
        enqueue([size, size], |[x, y]| {
            pixels[(top + y) * WIDTH + left + x] = steps_to_escape(left + x, top + y)
        });
    } else {
        enqueue([2, 2], |[x, y]| draw(left + x * half, top + y * half, half, pixels));
    }
}

pub fn run(device: &Device) -> Result<RgbaImage> {
    let across = WIDTH / TILE;
    let down = HEIGHT / TILE;

    let queue = device.queue()?;
    let mut pixels = device.zeros::<u32>(WIDTH * HEIGHT)?;
    queue.enqueue([across, down], block!(|x, y| draw(x * TILE, y * TILE, TILE, &mut pixels)))?;
    let found = queue.read(&pixels)?;

    // On the host, `enqueue` is a loop.
    let mut expected = vec![0; WIDTH * HEIGHT];
    for tile in 0..across * down {
        draw(tile % across * TILE, tile / across * TILE, TILE, &mut expected);
    }
    check(&found, expected)?;

    Ok(RgbaImage::from_fn(WIDTH as u32, HEIGHT as u32, |x, y| {
        let shade = ((found[y as usize * WIDTH + x as usize] % LIMIT) as f32 / LIMIT as f32).sqrt();
        Rgba([(300.0 * shade * shade) as u8, (280.0 * shade) as u8, (600.0 * shade) as u8, 255])
    }))
}
