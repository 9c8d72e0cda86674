//! Every format is read and written as OpenCL defines it, by the general code and by variants.

use petrary::image::{ChannelOrder, ChannelType, ImageFormat, ImageLayout};
use petrary::{Device, Kernel, Queue, Result, f16};
use test_support::device_test;

use super::{LARGE, launch, with_general};

/// Reads each pixel of `from` into `seen`, and writes `given` to `to`. `T` is the colour's type.
const COPY: &str = "
#define KERNEL(T, F) kernel void T##s(image2d_t from, global T##4 *seen, \\
        global const T##4 *given, write_only image2d_t to) { \\
    int2 at = (int2)(get_global_id(0), get_global_id(1)); \\
    int i = at.y * get_image_width(from) + at.x; \\
    seen[i] = read_image##F(from, at); \\
    write_image##F(to, at, given[i]); \\
    GENERAL; \\
}
KERNEL(float, f) KERNEL(int, i) KERNEL(uint, ui)";

/// Floats to write. None lies near a tie between two sRGB values.
const FLOATS: [f32; 13] =
    [0.0, 1.0, -1.0, 0.45, 0.25, -0.3, 2.0, -7.5, 0.002, 0.999, 1e9, f32::NAN, 0.0625];
const INTEGERS: [i32; 11] = [0, 1, -1, 127, 128, -129, 255, 256, 40_000, i32::MAX, i32::MIN];

/// Returns the colour of a pixel, as the specification's section on conversions gives it.
fn decode(format: ImageFormat, pixel: &[u8]) -> [f64; 4] {
    use ChannelType::*;
    let bits = pixel.iter().rfold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
    let field = |first: usize, count: usize| (bits >> first) as u64 & ((1 << count) - 1);
    let unorm = |first, count| field(first, count) as f64 / ((1u64 << count) - 1) as f64;
    let channel = |n: usize| match format.channel_type {
        Unorm8 => unorm(8 * n, 8),
        Unorm16 => unorm(16 * n, 16),
        Snorm8 => (f64::from(field(8 * n, 8) as i8) / 127.0).max(-1.0),
        Snorm16 => (f64::from(field(16 * n, 16) as i16) / 32767.0).max(-1.0),
        Unorm565 => unorm([11, 5, 0][n], [5, 6, 5][n]),
        Unorm555 => unorm(10 - 5 * n, 5),
        Unorm101010 => unorm(20 - 10 * n, 10),
        Unorm1010102 => unorm([22, 12, 2, 0][n], [10, 10, 10, 2][n]),
        I8 => (field(8 * n, 8) as i8).into(),
        I16 => (field(16 * n, 16) as i16).into(),
        I32 => (field(32 * n, 32) as i32).into(),
        U8 => field(8 * n, 8) as f64,
        U16 => field(16 * n, 16) as f64,
        U32 => field(32 * n, 32) as f64,
        F16 => f16::from_bits(field(16 * n, 16) as u16).into(),
        F32 => f32::from_bits(field(32 * n, 32) as u32).into(),
        other => panic!("{other:?} has no reference"),
    };
    let linear = |n| match channel(n) {
        low @ ..=0.04045 => low / 12.92,
        high => ((high + 0.055) / 1.055f64).powf(2.4),
    };
    match format.order {
        ChannelOrder::R | ChannelOrder::Depth => [channel(0), 0.0, 0.0, 1.0],
        ChannelOrder::A => [0.0, 0.0, 0.0, channel(0)],
        ChannelOrder::Rg => [channel(0), channel(1), 0.0, 1.0],
        ChannelOrder::Ra => [channel(0), 0.0, 0.0, channel(1)],
        ChannelOrder::Rgb => [channel(0), channel(1), channel(2), 1.0],
        ChannelOrder::Rgba => [0, 1, 2, 3].map(channel),
        ChannelOrder::Bgra => [2, 1, 0, 3].map(channel),
        ChannelOrder::Argb => [1, 2, 3, 0].map(channel),
        ChannelOrder::Abgr => [3, 2, 1, 0].map(channel),
        ChannelOrder::Intensity => [channel(0); 4],
        ChannelOrder::Luminance => [channel(0), channel(0), channel(0), 1.0],
        ChannelOrder::Srgba => [linear(0), linear(1), linear(2), channel(3)],
        ChannelOrder::Sbgra => [linear(2), linear(1), linear(0), channel(3)],
        other => panic!("{other:?} has no reference"),
    }
}

/// Returns whether a kernel's float is close enough. Only the curve of sRGB is approximated.
fn is_close(format: ImageFormat, found: f64, expected: f64) -> bool {
    if format.order.is_srgb() && ![0.0, 1.0].contains(&expected) {
        return (found - expected).abs() <= 1e-5 * expected;
    }
    let rounded =
        if format.channel_type.is_integer() { expected } else { f64::from(expected as f32) };
    found == rounded || found.is_nan() && expected.is_nan()
}

fn check_format(queue: &Queue, kernels: &[Kernel], format: ImageFormat, side: usize) -> Result<()> {
    let device = queue.device();
    let ty = format.channel_type;
    let layout = ImageLayout::new_2d(format, side, side);
    let pixel_bytes = format.pixel_bytes();
    // The first two pixels have the extremes. An odd byte's bit 5 keeps floats from being subnormal.
    let byte = |index: usize| match index / pixel_bytes {
        0 => 0,
        1 => 0xff,
        _ => ((index * 0x9e37_79b9) >> 11) as u8 | (index as u8 & 1) << 5,
    };
    let bytes = Vec::from_iter((0..layout.bytes()).map(byte));
    let (kernel, as_number): (_, fn(u32) -> f64) = match (ty.is_integer(), ty.is_signed()) {
        (false, _) => (&kernels[0], |bits| f32::from_bits(bits).into()),
        (true, true) => (&kernels[1], |bits| (bits as i32).into()),
        (true, false) => (&kernels[2], f64::from),
    };
    let value = |index: usize| match ty.is_integer() {
        true => INTEGERS[index % INTEGERS.len()] as u32,
        false => FLOATS[index % FLOATS.len()].to_bits(),
    };
    let given = Vec::from_iter((0..4 * side * side).map(value));
    let from = device.image(layout, &bytes)?;
    let to = device.blank_image(layout)?;
    let seen = device.zeros::<u32>(given.len())?;
    let colours = device.buffer(&given)?;
    let [seen_bytes, colours] = [&seen, &colours].map(|buffer| petrary::Untyped(buffer));
    launch(queue, [side, side], kernel, &[&from, &seen_bytes, &colours, &to])?;

    for (pixel, found) in bytes.chunks(pixel_bytes).zip(queue.read(&seen)?.as_chunks::<4>().0) {
        let found = found.map(as_number);
        let expected = decode(format, pixel);
        let agrees = (0..4).all(|lane| is_close(format, found[lane], expected[lane]));
        assert!(agrees, "{format:?} reads {pixel:?} as {found:?}, and not as {expected:?}");
    }
    for (found, colour) in queue.read(to.buffer())?.chunks(pixel_bytes).zip(given.as_chunks().0) {
        let colour = colour.map(as_number);
        let expected = format.encode(colour);
        // The bits of a NaN may differ.
        let agrees = found == expected
            || format!("{:?}", decode(format, found)) == format!("{:?}", decode(format, &expected));
        assert!(agrees, "{format:?} writes {colour:?} as {found:?}, and not as {expected:?}");
    }
    Ok(())
}

fn copy_kernels(device: &Device, is_general: bool) -> Result<Vec<Kernel>> {
    let program = device.build(&with_general(is_general, COPY))?;
    ["floats", "ints", "uints"].iter().map(|name| program.kernel(name)).collect()
}

#[device_test]
fn the_general_code_reads_and_writes_every_format(device: &Device, queue: &Queue) -> Result<()> {
    let kernels = copy_kernels(device, true)?;
    ImageFormat::all().try_for_each(|format| check_format(queue, &kernels, format, 5))
}

#[device_test]
fn each_format_of_a_large_launch_gets_its_own_code(device: &Device, queue: &Queue) -> Result<()> {
    let kernels = copy_kernels(device, false)?;
    let signed_pairs = ImageFormat::new(ChannelOrder::Rg, ChannelType::I16);
    [ImageFormat::RGBA32F, ImageFormat::R8, signed_pairs]
        .into_iter()
        .try_for_each(|format| check_format(queue, &kernels, format, LARGE))
}

#[test]
fn the_host_rounds_and_saturates_colours() {
    use ChannelOrder::*;
    use ChannelType::*;
    let examples: [(_, _, _, &[u8]); 7] = [
        (Bgra, Unorm8, [1.0, 0.5, -3.0, f64::NAN], &[0, 128, 255, 0]),
        (Ra, Snorm8, [-1.0, 9.0, 9.0, -2.0], &[0x81, 0x80]),
        (Rgb, Unorm565, [1.0, 0.0, 1.0, 0.0], &[0x1f, 0xf8]),
        (Rgba, Unorm1010102, [0.0, 0.0, 1.0, 1.0], &[0xff, 0x0f, 0, 0]),
        (Srgba, Unorm8, [0.2, 0.0, 1.0, 0.2], &[124, 0, 255, 51]),
        (Rg, I16, [-40_000.0, 258.0, 0.0, 0.0], &[0, 0x80, 2, 1]),
        (A, F16, [0.0, 0.0, 0.0, -2.0], &[0, 0xc0]),
    ];
    for (order, ty, colour, bytes) in examples {
        assert_eq!(ImageFormat::new(order, ty).encode(colour), bytes, "{order:?} {ty:?}");
    }
}
