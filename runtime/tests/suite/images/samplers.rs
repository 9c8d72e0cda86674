//! Every sampler gives the specification's result, for every kind of image.

use petrary::image::{AddressMode, FilterMode, ImageFormat, ImageKind, ImageLayout, Sampler};
use petrary::{Device, Kernel, Queue, Result, Source};
use petrary_jit::variant::{ImageFact, Variant};
use petrary_target::image::ImageField;
use petrary_target::layout::FieldSource;
use petrary_target::{CodeFormat, TargetSpec};
use test_support::device_test;

use super::{LARGE, launch, sampler, with_general};
use crate::support::optimised;

fn all_samplers() -> Vec<Sampler> {
    use AddressMode::*;
    let mut all = Vec::new();
    for filter in [FilterMode::Nearest, FilterMode::Linear] {
        all.extend([None, ClampToEdge, ClampToBorder].map(|mode| sampler(false, mode, filter)));
        all.extend(
            [ClampToEdge, ClampToBorder, Repeat, MirroredRepeat]
                .map(|mode| sampler(true, mode, filter)),
        );
    }
    all
}

/// Returns a kernel that samples at each point: as floats for `x`, and as integers for `y`. A
/// function stands between, which must get the format and the sampler too.
fn source(kind: ImageKind, is_general: bool) -> Source {
    let lanes = ["x", "xy", "xyzw"][kind.dimensions() - 1];
    let count = ["", "2", "4"][kind.dimensions() - 1];
    let name = kind.name();
    let text = format!(
        "__attribute__((noinline)) float2 both({name}_t image, sampler_t s, float4 at) {{
            int{count} whole = convert_int{count}_rtn(at.{lanes});
            return (float2)(read_imagef(image, s, at.{lanes}).x, read_imagef(image, s, whole).x);
        }}
        kernel void k({name}_t image, sampler_t s, global const float4 *at, global float2 *out) {{
            out[get_global_id(0)] = both(image, s, at[get_global_id(0)]);
            GENERAL;
        }}"
    );
    with_general(is_general, &text)
}

/// An image of one float whose rows and slices are padded.
struct Reference {
    layout: ImageLayout,
    values: Vec<f32>,
}

impl Reference {
    fn new(kind: ImageKind) -> Self {
        let size = [0, 1, 2].map(|axis| if axis < kind.dimensions() { 5 - axis } else { 1 });
        let layout =
            ImageLayout { kind, format: ImageFormat::R32F, size, row_pitch: 28, slice_pitch: 140 };
        Self { layout, values: (1..=layout.bytes() / 4).map(|n| (n * n % 97) as f32).collect() }
    }

    fn is_layer(&self, axis: usize) -> bool {
        self.layout.kind.is_array() && axis + 1 == self.layout.kind.dimensions()
    }

    /// Returns the value at these indices, which are clamped unless they reach a border.
    fn pixel(&self, mode: AddressMode, at: [i64; 3]) -> f64 {
        let mut index = 0;
        for (axis, stride) in [1, 7, 35].into_iter().enumerate() {
            let within = at[axis].clamp(0, self.layout.size[axis] as i64 - 1);
            if within != at[axis] && mode == AddressMode::ClampToBorder && !self.is_layer(axis) {
                return 0.0;
            }
            index += within as usize * stride;
        }
        self.values[index].into()
    }

    /// Returns the indices that a coordinate blends, with their weights.
    fn taps(&self, sampler: Sampler, axis: usize, coordinate: f64) -> Vec<(i64, f64)> {
        if axis >= self.layout.kind.dimensions() {
            return vec![(0, 1.0)];
        }
        if self.is_layer(axis) {
            return vec![(coordinate.round_ties_even() as i64, 1.0)];
        }
        let size = self.layout.size[axis] as i64;
        let point = if sampler.is_normalised { coordinate * size as f64 } else { coordinate };
        let wrap = |index: f64| match sampler.address_mode {
            AddressMode::Repeat => (index as i64).rem_euclid(size),
            AddressMode::MirroredRepeat => {
                let within_pair = (index as i64).rem_euclid(2 * size);
                within_pair.min(2 * size - 1 - within_pair)
            }
            _ => index as i64,
        };
        if sampler.filter_mode == FilterMode::Nearest {
            return vec![(wrap(point.floor()), 1.0)];
        }
        let before = (point - 0.5).floor();
        let fraction = point - 0.5 - before;
        vec![(wrap(before), 1.0 - fraction), (wrap(before + 1.0), fraction)]
    }

    fn sample(&self, sampler: Sampler, at: [f32; 4]) -> f64 {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| self.taps(sampler, axis, at[axis].into()));
        let mut sum = 0.0;
        for &(x, a) in &xs {
            for &(y, b) in &ys {
                for &(z, c) in &zs {
                    sum += a * b * c * self.pixel(sampler.address_mode, [x, y, z]);
                }
            }
        }
        sum
    }

    fn check(&self, queue: &Queue, kernel: &Kernel, sampler: Sampler, count: usize) -> Result<()> {
        let device = queue.device();
        // Odd 64ths lie on no pixel's edge, and their products are exact.
        let reach = if sampler.is_normalised { 128 } else { 320 };
        let coordinate = |n: usize| ((n * 7919 % reach * 2 + 1) as f32 - 0.6 * reach as f32).ceil();
        let odd = |n| (coordinate(n) as i32 | 1) as f32 / 64.0;
        let points = Vec::from_iter((0..count).map(|n| [odd(n), odd(3 * n + 5), odd(11 * n), 0.0]));
        let image = device.image(self.layout, &self.values)?;
        let out = device.zeros::<[f32; 2]>(count)?;
        launch(queue, count, kernel, &[&image, &sampler, &device.buffer(&points)?, &out])?;
        let kind = self.layout.kind;
        for (at, [filtered, whole]) in points.into_iter().zip(queue.read(&out)?) {
            let expected = self.sample(sampler, at);
            assert!(
                (f64::from(filtered) - expected).abs() < 1e-4,
                "{kind:?} with {sampler:?} at {at:?} gives {filtered}, and not {expected}"
            );
            let indices =
                [0, 1, 2].map(|axis| at[axis].floor() as i64 * i64::from(axis < kind.dimensions()));
            let expected = self.pixel(sampler.address_mode, indices);
            assert_eq!(f64::from(whole), expected, "{kind:?} with {sampler:?} at {indices:?}");
        }
        Ok(())
    }
}

#[device_test]
fn the_general_code_follows_every_sampler(device: &Device, queue: &Queue) -> Result<()> {
    for kind in [ImageKind::Image1DArray, ImageKind::Image2DArray, ImageKind::Image3D] {
        let kernel = device.build(&source(kind, true))?.kernel("k")?;
        for sampler in all_samplers() {
            Reference::new(kind).check(queue, &kernel, sampler, 40)?;
        }
    }
    Ok(())
}

#[device_test]
fn each_sampler_of_a_large_launch_gets_its_own_code(device: &Device, queue: &Queue) -> Result<()> {
    let kernel = device.build(&source(ImageKind::Image2D, false))?.kernel("k")?;
    for sampler in [
        sampler(false, AddressMode::ClampToBorder, FilterMode::Nearest),
        sampler(true, AddressMode::Repeat, FilterMode::Linear),
    ] {
        Reference::new(ImageKind::Image2D).check(queue, &kernel, sampler, LARGE * LARGE)?;
    }
    Ok(())
}

#[device_test]
fn no_coordinate_leaves_the_image(device: &Device, queue: &Queue) -> Result<()> {
    let kernel = device.build(&source(ImageKind::Image1D, true).options("-check"))?.kernel("k")?;
    let points = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 3e9, -3e9, -1e-9, 2147483520.0];
    let points = device.buffer(&points.map(|x| [x; 4]))?;
    let reference = Reference::new(ImageKind::Image1D);
    let image = device.image(reference.layout, &reference.values)?;
    let out = device.zeros::<[f32; 2]>(points.len())?;
    for sampler in all_samplers().iter().filter(|it| it.address_mode != AddressMode::None) {
        queue.launch_checked(points.len(), &kernel, &[&image, sampler, &points, &out])?.wait()?;
    }
    Ok(())
}

#[test]
fn a_variant_makes_no_choice() {
    let module = optimised(&source(ImageKind::Image2D, false));
    let target = TargetSpec::modest(CodeFormat::OpenClC);
    let chooses = |variant: &Variant| {
        let verified = petrary_jit::ir::verify(&module).unwrap();
        let compiled = petrary_jit::compile_variant(verified, &[0], &target, variant).unwrap();
        let reads = |source| compiled.layouts[0].fields.iter().any(|field| field.source == source);
        [
            reads(FieldSource::Image(0, ImageField::Format)),
            reads(FieldSource::Bytes { param: 1, offset: 0, size: 4 }),
            String::from_utf8_lossy(&compiled.code).contains("switch"),
        ]
    };
    let linear = sampler(true, AddressMode::Repeat, FilterMode::Linear);
    let images = vec![
        ImageFact { param: 0, code: ImageFormat::RGBA8.code() },
        ImageFact { param: 1, code: linear.code() },
    ];
    assert_eq!(chooses(&Variant::default()), [true; 3]);
    assert_eq!(chooses(&Variant { images, ..Variant::default() }), [false; 3]);
}

#[test]
fn a_loop_is_unrolled_only_once_its_format_is_known() {
    let text = "kernel void k(image1d_t image, global float *out) {
        for (int i = 0; i < 4; i++) out[i] = read_imagef(image, i).x;
    }";
    let module = optimised(&Source::new("k.cl", text));
    let has_loop = |variant: &Variant| {
        let verified = petrary_jit::ir::verify(&module).unwrap();
        let target = TargetSpec::modest(CodeFormat::OpenClC);
        let compiled = petrary_jit::compile_variant(verified, &[0], &target, variant).unwrap();
        String::from_utf8_lossy(&compiled.code).contains("for (;;)")
    };
    let images = vec![ImageFact { param: 0, code: ImageFormat::R32F.code() }];
    assert!(has_loop(&Variant::default()));
    assert!(!has_loop(&Variant { images, ..Variant::default() }));
}
