//! Converts between PNG files and the pixels of images.

use std::io::Cursor;

use petrary::image::{ChannelOrder, ChannelType, ImageFormat, ImageLayout, ImageType};
use petrary::{Device, NumberType};
use png::{BitDepth, ColorType, DecodingError};

use super::{layout, stored_numbers, usual_format};
use crate::output;

const MAGIC: &[u8] = b"\x89PNG";
const ALPHA: usize = 3;

/// Reads a file as the pixels of a parameter's image.
pub fn read(
    device: &Device,
    ty: ImageType,
    path: &str,
    format: Option<ImageFormat>,
) -> Result<(ImageLayout, Vec<u8>), String> {
    let file = std::fs::read(path).map_err(|error| error.to_string())?;
    if !file.starts_with(MAGIC) {
        return Err("it is not a PNG file".into());
    }
    let mut decoder = png::Decoder::new(Cursor::new(file));
    // Every file then has an alpha channel and no palette, and samples of 8 or 16 bits.
    decoder.set_transformations(png::Transformations::EXPAND | png::Transformations::ALPHA);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info().map_err(describe)?;
    let (colour_type, depth) = reader.output_color_type();
    let own_type =
        if depth == BitDepth::Sixteen { ChannelType::Unorm16 } else { ChannelType::Unorm8 };
    let format = format.unwrap_or_else(|| usual_format(ty, own_type));

    let (width, height) = reader.info().size();
    let size = [width as usize, height as usize, 1];
    let dimensions = ty.kind.dimensions();
    if dimensions == 1 && height > 1 {
        return Err(format!("it has {height} rows, where the image has one"));
    }
    let layout = layout(device, ty, format, &size[..dimensions])?;
    let mut samples = allocate(reader.output_buffer_size().unwrap_or(usize::MAX))?;
    reader.next_frame(&mut samples).map_err(describe)?;
    if reader.info().is_animated() {
        output::note(&format!("note: {path} is an animation; the kernel gets its still picture"));
    }

    let mut bytes = allocate(layout.bytes())?;
    let sample_bytes = depth as usize / 8;
    let most = (1u32 << depth as u32) - 1;
    let pixels = samples.chunks_exact(colour_type.samples() * sample_bytes);
    for (pixel, stored) in pixels.zip(bytes.chunks_exact_mut(format.pixel_bytes())) {
        let sample = |index: usize| match depth {
            BitDepth::Sixteen => u16::from_be_bytes([pixel[2 * index], pixel[2 * index + 1]]),
            _ => pixel[index].into(),
        };
        let places = if colour_type == ColorType::Rgba { [0, 1, 2, 3] } else { [0, 0, 0, 1] };
        store(format, places.map(sample), most, stored)?;
    }
    Ok((layout, bytes))
}

fn describe(error: DecodingError) -> String {
    match error {
        DecodingError::IoError(_) => "it is cut short".into(),
        DecodingError::LimitsExceeded => "it is too large to decode".into(),
        _ => format!("it is damaged: {error}"),
    }
}

fn allocate(size: usize) -> Result<Vec<u8>, String> {
    bytemuck::allocation::try_zeroed_vec(size)
        .map_err(|()| format!("the host has no memory for {size} bytes of pixels"))
}

/// Returns the stored number that stands for full brightness in a channel that is seen as a float.
fn full_scale(channel_type: ChannelType) -> Option<f64> {
    match channel_type {
        ChannelType::Unorm8 => Some(u8::MAX.into()),
        ChannelType::Unorm16 => Some(u16::MAX.into()),
        ChannelType::Snorm8 => Some(i8::MAX.into()),
        ChannelType::Snorm16 => Some(i16::MAX.into()),
        ChannelType::F16 | ChannelType::F32 => Some(1.0),
        _ => None,
    }
}

/// Stores a file's red, green, blue and alpha, which run from 0 to `most`, as one pixel.
fn store(
    format: ImageFormat,
    samples: [u16; 4],
    most: u32,
    pixel: &mut [u8],
) -> Result<(), String> {
    let ImageFormat { order, channel_type } = format;
    let components = order.components();
    if channel_type.is_integer() || full_scale(channel_type) == Some(most.into()) {
        let width = pixel.len() / components.len();
        let bits = 8 * width as u32 - u32::from(channel_type.is_signed());
        for (channel, &component) in pixel.chunks_exact_mut(width).zip(components) {
            let sample = u32::from(samples[component]);
            if u64::from(sample) >> bits != 0 {
                return Err(format!("it holds the number {sample}, which that format cannot"));
            }
            channel.copy_from_slice(&sample.to_le_bytes()[..width]);
        }
        return Ok(());
    }
    // A file's colours are in sRGB already, so they must not be encoded again.
    let order = match order {
        ChannelOrder::Srgba => ChannelOrder::Rgba,
        ChannelOrder::Sbgra => ChannelOrder::Bgra,
        _ => order,
    };
    let colour = samples.map(|sample| f64::from(sample) / f64::from(most));
    pixel.copy_from_slice(&ImageFormat::new(order, channel_type).encode(colour));
    Ok(())
}

/// Returns an error unless a PNG file can hold an image with this layout.
pub fn check_can_hold(layout: ImageLayout) -> Result<(), &'static str> {
    let (_, per_pixel) = stored_numbers(layout.format);
    if layout.size[2] > 1 {
        Err("a PNG file has only two dimensions")
    } else if per_pixel != layout.format.order.components().len() {
        Err("a PNG file has no packed channels")
    } else {
        Ok(())
    }
}

/// Returns the value of a stored number.
fn value(number: NumberType, bytes: &[u8]) -> f64 {
    use bytemuck::pod_read_unaligned as read;
    match number {
        NumberType::I8 => read::<i8>(bytes).into(),
        NumberType::U8 => read::<u8>(bytes).into(),
        NumberType::I16 => read::<i16>(bytes).into(),
        NumberType::U16 => read::<u16>(bytes).into(),
        NumberType::I32 => read::<i32>(bytes).into(),
        NumberType::F16 => half::f16::from_bits(read(bytes)).into(),
        NumberType::F32 => read::<f32>(bytes).into(),
        _ => read::<u32>(bytes).into(),
    }
}

/// Returns the contents of a PNG file for an image that [it can hold](check_can_hold). `path` names
/// the file in a note about clamped values.
pub fn to_png(layout: ImageLayout, bytes: &[u8], path: &str) -> Result<Vec<u8>, String> {
    let format = layout.format;
    let components = format.order.components();
    let (colour_type, saved): (_, &[usize]) =
        match (components.contains(&1), components.contains(&ALPHA)) {
            (true, true) => (ColorType::Rgba, &[0, 1, 2, ALPHA]),
            (true, false) => (ColorType::Rgb, &[0, 1, 2]),
            (false, true) => (ColorType::GrayscaleAlpha, &[0, ALPHA]),
            (false, false) => (ColorType::Grayscale, &[0]),
        };
    let (number, per_pixel) = stored_numbers(format);
    let number_bytes = format.pixel_bytes() / per_pixel;
    let (depth, sample_bytes, most) = match number_bytes {
        1 => (BitDepth::Eight, 1, f64::from(u8::MAX)),
        _ => (BitDepth::Sixteen, 2, f64::from(u16::MAX)),
    };
    let scale = full_scale(format.channel_type).map_or(1.0, |full| most / full);

    let [width, height, _] = layout.size;
    let mut samples = allocate(width * height * saved.len() * sample_bytes)?;
    let mut clamped = 0usize;
    let pixels = bytes.chunks_exact(format.pixel_bytes());
    for (pixel, to) in pixels.zip(samples.chunks_exact_mut(saved.len() * sample_bytes)) {
        let mut colour = [0u16; 4];
        for (channel, &component) in pixel.chunks_exact(number_bytes).zip(components) {
            let sample = (value(number, channel) * scale).round_ties_even();
            clamped += usize::from(!(0.0..=most).contains(&sample));
            colour[component] = sample.clamp(0.0, most) as u16;
        }
        for (to, &component) in to.chunks_exact_mut(sample_bytes).zip(saved) {
            to.copy_from_slice(&colour[component].to_be_bytes()[2 - sample_bytes..]);
        }
    }
    if clamped > 0 {
        output::note(&format!(
            "note: {path} cannot hold {clamped} of the image's values, which were clamped; a .npy \
             file keeps them"
        ));
    }

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(colour_type);
    encoder.set_depth(depth);
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(&samples)?;
        writer.finish()
    });
    written.map_err(|error| error.to_string())?;
    Ok(file)
}
