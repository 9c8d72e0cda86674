//! A path tracer: spheres with an enum of materials in a buffer, `glam`'s vectors, and iterators.
//! The same function traces a pixel on the device and on the host.

use glam::Vec3;
use image::{Rgba, RgbaImage};
use petrary::{Device, Plain, block, device};

use crate::Result;

const WIDTH: usize = 192;
const HEIGHT: usize = 128;
const PATHS_PER_PIXEL: u32 = 16;
const MAX_BOUNCES: u32 = 6;

#[derive(Clone, Copy, Plain)]
#[repr(u32)]
enum Material {
    Matte { colour: Vec3 },
    Metal { colour: Vec3, roughness: f32 },
    Light(Vec3),
}

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Sphere {
    centre: Vec3,
    radius: f32,
    material: Material,
}

#[device]
#[derive(Clone, Copy)]
struct Ray {
    origin: Vec3,
    direction: Vec3,
}

#[device]
impl Sphere {
    /// Returns how far along the ray the sphere is hit.
    fn distance(&self, ray: Ray) -> Option<f32> {
        let to_centre = self.centre - ray.origin;
        let nearest = to_centre.dot(ray.direction);
        let square = self.radius * self.radius - (to_centre.length_squared() - nearest * nearest);
        let half_chord = (square >= 0.0).then(|| square.sqrt())?;
        Some(nearest - half_chord).filter(|&distance| distance > 1e-3)
    }
}

/// Random numbers from -1 to 1, by a linear congruential generator.
#[device]
struct Random(u64);

#[device]
impl Random {
    fn number(&mut self) -> f32 {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (self.0 >> 40) as f32 / (1 << 23) as f32 - 1.0
    }

    fn direction(&mut self) -> Vec3 {
        loop {
            let point = Vec3::from_array(std::array::from_fn(|_| self.number()));
            if (1e-6..1.0).contains(&point.length_squared()) {
                return point.normalize();
            }
        }
    }
}

/// Returns the light that arrives along one random path.
#[device]
fn trace(scene: &[Sphere], mut ray: Ray, random: &mut Random) -> Vec3 {
    let mut filter = Vec3::ONE;
    for _ in 0..MAX_BOUNCES {
        let hits = scene.iter().filter_map(|sphere| Some((sphere.distance(ray)?, sphere)));
        let Some((distance, sphere)) = hits.min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return filter
                * Vec3::ONE.lerp(Vec3::new(0.3, 0.5, 0.9), ray.direction.y.max(0.0))
                * 0.6;
        };
        let origin = ray.origin + ray.direction * distance;
        let normal = (origin - sphere.centre).normalize();
        let (colour, direction) = match sphere.material {
            Material::Light(light) => return filter * light,
            Material::Matte { colour } => (colour, normal + random.direction()),
            Material::Metal { colour, roughness } => {
                (colour, ray.direction.reflect(normal) + roughness * random.direction())
            }
        };
        filter *= colour;
        ray = Ray { origin, direction: direction.normalize_or(normal) };
    }
    Vec3::ZERO
}

#[device]
fn pixel(scene: &[Sphere], x: usize, y: usize) -> [u8; 4] {
    let mut random = Random(((y * WIDTH + x) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let paths = (0..PATHS_PER_PIXEL).map(|_| {
        let right = x as f32 + 0.5 * random.number() - (WIDTH / 2) as f32;
        let up = (HEIGHT / 2) as f32 - y as f32 + 0.5 * random.number();
        let direction = Vec3::new(right, up, -(HEIGHT as f32)).normalize();
        trace(scene, Ray { origin: Vec3::new(0.0, 1.0, 4.5), direction }, &mut random)
    });
    let light = paths.sum::<Vec3>() / PATHS_PER_PIXEL as f32;
    light.extend(1.0).to_array().map(|channel| (channel.sqrt() * 255.0) as u8)
}

pub fn run(device: &Device) -> Result<RgbaImage> {
    let sphere =
        |centre: [f32; 3], radius, material| Sphere { centre: centre.into(), radius, material };
    let spheres = [
        sphere([0.0, -100.0, 0.0], 100.0, Material::Matte { colour: Vec3::splat(0.6) }),
        sphere([-1.1, 1.0, 0.0], 1.0, Material::Matte { colour: Vec3::new(0.8, 0.2, 0.2) }),
        sphere([1.1, 1.0, 0.0], 1.0, Material::Metal { colour: Vec3::splat(0.9), roughness: 0.05 }),
        sphere([0.0, 0.3, 1.4], 0.3, Material::Light(Vec3::new(4.0, 3.0, 1.5))),
    ];
    let queue = device.queue()?;
    let scene = device.buffer(&spheres)?;
    let mut pixels = device.zeros::<[u8; 4]>(WIDTH * HEIGHT)?;
    queue.enqueue([WIDTH, HEIGHT], block!(|x, y| pixels[y * WIDTH + x] = pixel(&scene, x, y)))?;
    let pixels = queue.read(&pixels)?;

    // A difference in a last bit can send a path another way, so a few pixels may differ.
    let checked = (0..pixels.len()).step_by(17);
    let is_different =
        |&index: &usize| pixels[index] != pixel(&spheres, index % WIDTH, index / WIDTH);
    let differences = checked.clone().filter(is_different).count();
    if differences * 100 > checked.len() {
        return Err(
            format!("{differences} of {} pixels differ from the host's", checked.len()).into()
        );
    }
    Ok(RgbaImage::from_fn(WIDTH as u32, HEIGHT as u32, |x, y| {
        Rgba(pixels[y as usize * WIDTH + x as usize])
    }))
}
