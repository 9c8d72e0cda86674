//! Images and samplers as the arguments of `petrary run`, and the files that hold images.

mod names;
mod png_file;

use std::path::Path;

pub use names::sampler;
use petrary::image::{ChannelOrder, ChannelType, Image, ImageFormat, ImageLayout, ImageType};
use petrary::{Argument, Device, NumberType, Queue};
pub use png_file::{check_can_hold, to_png};

use crate::arguments::DeviceArray;
use crate::npy::{Dtype, NpyArray, NpyHeader};

impl DeviceArray for Image {
    fn argument(&self) -> &dyn Argument {
        self
    }

    fn read(&self, queue: &Queue) -> petrary::Result<NpyArray> {
        let ImageLayout { kind, format, size, .. } = self.layout();
        let (number, per_pixel) = stored_numbers(format);
        let mut shape: Vec<_> = size[..kind.dimensions()].iter().rev().copied().collect();
        if per_pixel > 1 {
            shape.push(per_pixel);
        }
        let form = NpyHeader::of_numbers(number, shape);
        Ok(NpyArray { form, bytes: queue.read(self.buffer())? })
    }

    fn as_image(&self) -> Option<&Image> {
        Some(self)
    }
}

/// Returns the type of the numbers that a pixel is stored as, and their count. All the channels of
/// a packed format are one number.
fn stored_numbers(format: ImageFormat) -> (NumberType, usize) {
    let number = match format.channel_type {
        ChannelType::Snorm8 | ChannelType::I8 => NumberType::I8,
        ChannelType::Snorm16 | ChannelType::I16 => NumberType::I16,
        ChannelType::I32 => NumberType::I32,
        ChannelType::Unorm8 | ChannelType::U8 => NumberType::U8,
        ChannelType::Unorm16 | ChannelType::U16 => NumberType::U16,
        ChannelType::Unorm565 | ChannelType::Unorm555 => NumberType::U16,
        ChannelType::F16 => NumberType::F16,
        ChannelType::F32 => NumberType::F32,
        _ => NumberType::U32,
    };
    (number, format.pixel_bytes() / Dtype::of_number(number).bytes)
}

pub fn has_extension(path: &str, extension: &str) -> bool {
    Path::new(path).extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Makes the argument of an image parameter from `FILE[:FORMAT]` or `zeros:SIZE[:FORMAT]`.
pub fn make(device: &Device, ty: ImageType, text: &str) -> Result<Image, String> {
    if let Some(text) = text.strip_prefix("zeros:") {
        let (size, format) = match text.split_once(':') {
            Some((size, name)) => (size, names::format(name)?),
            None => (text, usual_format(ty, ChannelType::Unorm8)),
        };
        let layout = layout(device, ty, format, &parse_size(size)?)?;
        return device.blank_image(layout).map_err(|error| error.to_string());
    }
    let (path, format) = split_format(text)?;
    let (layout, bytes) = if has_extension(path, "npy") {
        from_npy(device, ty, path, format)?
    } else if has_extension(path, "png") || Path::new(path).exists() {
        let pixels = png_file::read(device, ty, path, format);
        pixels.map_err(|reason| format!("cannot read {path}: {reason}"))?
    } else {
        return Err(format!("it takes FILE.png, FILE.npy or zeros:WIDTH,HEIGHT, and got `{text}`"));
    };
    device.image(layout, &bytes).map_err(|error| error.to_string())
}

/// Splits `FILE[:FORMAT]`. A file's own name may have colons too.
fn split_format(text: &str) -> Result<(&str, Option<ImageFormat>), String> {
    let is_file =
        |path| has_extension(path, "png") || has_extension(path, "npy") || Path::new(path).exists();
    match text.rsplit_once(':') {
        Some((path, name)) if !is_file(text) && is_file(path) => {
            Ok((path, Some(names::format(name)?)))
        }
        _ => Ok((text, None)),
    }
}

/// Returns the format for a parameter, when the command line names none.
fn usual_format(ty: ImageType, colours: ChannelType) -> ImageFormat {
    if ty.is_depth {
        ImageFormat::new(ChannelOrder::Depth, ChannelType::F32)
    } else {
        ImageFormat::new(ChannelOrder::Rgba, colours)
    }
}

fn parse_size(text: &str) -> Result<Vec<usize>, String> {
    let sizes: Result<_, _> = text.split([',', 'x']).map(|size| size.trim().parse()).collect();
    sizes.map_err(|_| format!("`{text}` is not a size in pixels, such as 640,480"))
}

/// Returns the layout for a parameter, after checking that the device has room for it.
fn layout(
    device: &Device,
    ty: ImageType,
    format: ImageFormat,
    sizes: &[usize],
) -> Result<ImageLayout, String> {
    let dimensions = ty.kind.dimensions();
    if sizes.len() != dimensions {
        return Err(format!("its size has {dimensions} numbers, and got {sizes:?}"));
    }
    let size = std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1));
    let layout = ImageLayout::packed(ty.kind, format, size);
    let limit = device.limits().buffer_bytes;
    if layout.bytes() as u64 > limit {
        let device = device.id();
        return Err(format!(
            "{sizes:?} pixels take more than the {limit} bytes that {device} allows"
        ));
    }
    layout.validate().map_err(|error| error.to_string())?;
    Ok(layout)
}

/// Reads an array whose axes are the image's, with the width last, and then perhaps the channels.
fn from_npy(
    device: &Device,
    ty: ImageType,
    path: &str,
    format: Option<ImageFormat>,
) -> Result<(ImageLayout, Vec<u8>), String> {
    let NpyArray { form: NpyHeader { item, shape, .. }, bytes } = NpyArray::read(path.as_ref())?;
    let dimensions = ty.kind.dimensions();
    let (axes, channels) = match shape.split_at_checked(dimensions) {
        Some((axes, [])) => (axes, 1),
        Some((axes, &[channels])) => (axes, channels),
        _ => {
            return Err(format!(
                "{path} has the shape {shape:?}, where it takes {dimensions} axes, and perhaps one \
                 more for the channels"
            ));
        }
    };
    let fits = |&format: &ImageFormat| {
        let (number, per_pixel) = stored_numbers(format);
        Dtype::of_number(number).code() == item.code() && per_pixel == channels
    };
    let holds = format!("{path} has pixels of {channels} `{}`", item.name());
    let format = match format {
        Some(format) if fits(&format) => format,
        Some(format) => {
            let (number, per_pixel) = stored_numbers(format);
            let item = Dtype::of_number(number);
            return Err(format!("{holds}, where that format has {per_pixel} `{}`", item.name()));
        }
        None => names::usual_formats(ty).find(fits).ok_or_else(|| {
            format!("{holds}; an image has 1, 2 or 4 numbers in each, of at most 32 bits")
        })?,
    };
    let sizes: Vec<_> = axes.iter().rev().copied().collect();
    Ok((layout(device, ty, format, &sizes)?, bytes))
}
