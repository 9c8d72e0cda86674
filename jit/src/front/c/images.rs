//! The names that OpenCL C has for images and samplers.

use petrary_target::image::{
    AddressMode, ChannelOrder, ChannelType, FilterMode, ImageAccess, ImageKind, ImageType, Sampler,
};

/// Returns the type of this name, with the access that it has without a qualifier.
pub fn named_type(name: &str) -> Option<ImageType> {
    let stem = name.strip_suffix("_t")?;
    let without_depth = stem.strip_suffix("_depth");
    let &kind = ImageKind::ALL.iter().find(|kind| kind.name() == without_depth.unwrap_or(stem))?;
    let is_depth = without_depth.is_some();
    let exists = !is_depth || matches!(kind, ImageKind::Image2D | ImageKind::Image2DArray);
    exists.then_some(ImageType { kind, access: ImageAccess::ReadOnly, is_depth })
}

/// Returns the access for the keyword `read_only`, `__read_only` or one of their kin.
pub fn named_access(keyword: &str) -> Option<ImageAccess> {
    let name = keyword.trim_start_matches('_');
    ImageAccess::ALL.iter().copied().find(|access| access.name() == name)
}

/// Spells a type with its access.
pub fn type_name(ty: ImageType) -> String {
    let depth = if ty.is_depth { "_depth" } else { "" };
    format!("{} {}{depth}_t", ty.access.name(), ty.kind.name())
}

/// Returns the value of the macro `CLK_NAME`, if it is about samplers or formats.
pub fn constant(name: &str) -> Option<u32> {
    Some(match name {
        "NORMALIZED_COORDS_FALSE" => 0,
        "NORMALIZED_COORDS_TRUE" => Sampler::NORMALISED_BIT,
        "ADDRESS_NONE" => AddressMode::None as u32,
        "ADDRESS_CLAMP_TO_EDGE" => AddressMode::ClampToEdge as u32,
        "ADDRESS_CLAMP" => AddressMode::ClampToBorder as u32,
        "ADDRESS_REPEAT" => AddressMode::Repeat as u32,
        "ADDRESS_MIRRORED_REPEAT" => AddressMode::MirroredRepeat as u32,
        "FILTER_NEAREST" => FilterMode::Nearest as u32,
        "FILTER_LINEAR" => FilterMode::Linear as u32,
        _ => {
            let position = |names: &[&str]| names.iter().position(|&other| other == name);
            match position(&ORDERS) {
                Some(index) => ChannelOrder::R as u32 + index as u32,
                None => ChannelType::Snorm8 as u32 + position(&CHANNEL_TYPES)? as u32,
            }
        }
    })
}

/// The names of the orders, by their codes. Kernels may name those that no image has, too.
const ORDERS: [&str; 20] = [
    "R",
    "A",
    "RG",
    "RA",
    "RGB",
    "RGBA",
    "BGRA",
    "ARGB",
    "INTENSITY",
    "LUMINANCE",
    "Rx",
    "RGx",
    "RGBx",
    "DEPTH",
    "DEPTH_STENCIL",
    "sRGB",
    "sRGBx",
    "sRGBA",
    "sBGRA",
    "ABGR",
];

/// The names of the channels' types, by their codes.
const CHANNEL_TYPES: [&str; 17] = [
    "SNORM_INT8",
    "SNORM_INT16",
    "UNORM_INT8",
    "UNORM_INT16",
    "UNORM_SHORT_565",
    "UNORM_SHORT_555",
    "UNORM_INT_101010",
    "SIGNED_INT8",
    "SIGNED_INT16",
    "SIGNED_INT32",
    "UNSIGNED_INT8",
    "UNSIGNED_INT16",
    "UNSIGNED_INT32",
    "HALF_FLOAT",
    "FLOAT",
    "UNORM_INT24",
    "UNORM_INT_101010_2",
];
