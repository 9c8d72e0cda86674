//! OpenCL's codes for the formats of images, and `clGetSupportedImageFormats`.

use opencl_sys::*;
use petrary::image::{ChannelOrder, ImageFormat, ImageKind};

use super::{KINDS, value_of};
use crate::c::{ClId, InPointer, OutPointer};
use crate::context::ClContext;
use crate::{Result, memory, require};

/// A `cl_image_format`: the order of the channels, and their type.
pub type FormatCodes = [cl_uint; 2];

pub fn codes(format: ImageFormat) -> FormatCodes {
    [format.order as cl_uint, format.channel_type as cl_uint]
}

fn supported(kind: ImageKind) -> impl Iterator<Item = ImageFormat> {
    let has_depth = matches!(kind, ImageKind::Image2D | ImageKind::Image2DArray);
    ImageFormat::all().filter(move |format| has_depth || format.order != ChannelOrder::Depth)
}

/// Whether OpenCL defines this format, even if no device here has it.
fn is_defined([order, channel_type]: FormatCodes) -> bool {
    let is_rgb = [CL_RGB, CL_RGBx].contains(&order);
    match channel_type {
        CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010 => is_rgb,
        CL_UNORM_INT_101010_2 => order == CL_RGBA,
        CL_SNORM_INT8..=CL_UNORM_INT_101010_2 => (CL_R..=CL_ABGR).contains(&order),
        _ => false,
    }
}

/// Returns the format that the program asks for, for an image of this kind.
pub fn parse(given: InPointer<FormatCodes>, kind: ImageKind) -> Result<ImageFormat> {
    let given = given.first().filter(|&given| is_defined(given));
    let given = given.ok_or(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
    supported(kind).find(|&format| codes(format) == given).ok_or(CL_IMAGE_FORMAT_NOT_SUPPORTED)
}

/// Whether an image of one format may show the pixels of an image of the other.
pub fn are_compatible(a: ImageFormat, b: ImageFormat) -> bool {
    let plain = |order| match order {
        ChannelOrder::Srgba => ChannelOrder::Rgba,
        ChannelOrder::Sbgra => ChannelOrder::Bgra,
        ChannelOrder::Depth => ChannelOrder::R,
        order => order,
    };
    a.channel_type == b.channel_type && plain(a.order) == plain(b.order)
}

/// `clGetSupportedImageFormats`. Every format serves for every kind of access.
pub fn list(
    context: ClId<ClContext>,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
    room: cl_uint,
    formats: OutPointer<FormatCodes>,
    count: OutPointer<cl_uint>,
) -> Result {
    context.get()?;
    memory::check_image_flags(flags)?;
    let kind = value_of(&KINDS, kind).ok_or(CL_INVALID_VALUE)?;
    require(room > 0 || formats.is_null(), CL_INVALID_VALUE)?;
    formats.set_all(supported(kind).map(codes).take(room as usize));
    count.set(supported(kind).count() as cl_uint);
    Ok(())
}
