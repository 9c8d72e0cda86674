//! The command line's names for the formats of images, and for the modes of samplers.

use petrary::image::{
    AddressMode, ChannelOrder, ChannelType, FilterMode, ImageFormat, ImageType, Sampler,
};

const ORDERS: [(&str, ChannelOrder); 14] = [
    ("r", ChannelOrder::R),
    ("rg", ChannelOrder::Rg),
    ("rgba", ChannelOrder::Rgba),
    ("a", ChannelOrder::A),
    ("ra", ChannelOrder::Ra),
    ("rgb", ChannelOrder::Rgb),
    ("bgra", ChannelOrder::Bgra),
    ("argb", ChannelOrder::Argb),
    ("abgr", ChannelOrder::Abgr),
    ("srgba", ChannelOrder::Srgba),
    ("sbgra", ChannelOrder::Sbgra),
    ("intensity", ChannelOrder::Intensity),
    ("luminance", ChannelOrder::Luminance),
    ("depth", ChannelOrder::Depth),
];

/// Where several types are stored alike, the first is the one that a `.npy` file gets by default.
const TYPES: [(&str, ChannelType); 16] = [
    ("unorm8", ChannelType::Unorm8),
    ("unorm16", ChannelType::Unorm16),
    ("float16", ChannelType::F16),
    ("float32", ChannelType::F32),
    ("uint8", ChannelType::U8),
    ("uint16", ChannelType::U16),
    ("uint32", ChannelType::U32),
    ("int8", ChannelType::I8),
    ("int16", ChannelType::I16),
    ("int32", ChannelType::I32),
    ("snorm8", ChannelType::Snorm8),
    ("snorm16", ChannelType::Snorm16),
    ("unorm565", ChannelType::Unorm565),
    ("unorm555", ChannelType::Unorm555),
    ("unorm101010", ChannelType::Unorm101010),
    ("unorm1010102", ChannelType::Unorm1010102),
];

const COORDINATES: [(&str, bool); 2] = [("unnormalized", false), ("normalized", true)];

const FILTERS: [(&str, FilterMode); 2] =
    [("nearest", FilterMode::Nearest), ("linear", FilterMode::Linear)];

const ADDRESS_MODES: [(&str, AddressMode); 5] = [
    ("clamp-to-edge", AddressMode::ClampToEdge),
    ("clamp", AddressMode::ClampToBorder),
    ("repeat", AddressMode::Repeat),
    ("mirrored-repeat", AddressMode::MirroredRepeat),
    ("none", AddressMode::None),
];

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|&(_, value)| value)
}

fn list<T>(table: &[(&str, T)]) -> String {
    table.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

/// Parses `ORDER-TYPE`.
pub fn format(text: &str) -> Result<ImageFormat, String> {
    let (order_name, type_name) = text.split_once('-').unwrap_or((text, ""));
    let (Some(order), Some(channel_type)) = (find(&ORDERS, order_name), find(&TYPES, type_name))
    else {
        return Err(format!(
            "`{text}` is not a format, such as rgba-unorm8; the orders are {}; the types are {}",
            list(&ORDERS),
            list(&TYPES)
        ));
    };
    let format = ImageFormat::new(order, channel_type);
    if !format.is_valid() {
        let fits = |&(_, channel_type): &_| ImageFormat::new(order, channel_type).is_valid();
        let valid: Vec<_> = TYPES.into_iter().filter(fits).collect();
        return Err(format!("the order `{order_name}` has only the types {}", list(&valid)));
    }
    Ok(format)
}

/// Returns the formats that a `.npy` file may get by default, in the order in which they are tried.
pub fn usual_formats(ty: ImageType) -> impl Iterator<Item = ImageFormat> {
    let orders: &[_] = match ty.is_depth {
        true => &[ChannelOrder::Depth],
        false => &[ChannelOrder::R, ChannelOrder::Rg, ChannelOrder::Rgba],
    };
    let with_each_type =
        |&order| TYPES.map(|(_, channel_type)| ImageFormat::new(order, channel_type));
    orders.iter().flat_map(with_each_type).filter(|format| format.is_valid())
}

/// Removes the word that names one of a table's modes, and returns that mode, or else the first.
fn take_mode<T: Copy>(words: &mut Vec<&str>, table: &[(&str, T)]) -> Result<T, String> {
    let named: Vec<_> = words.extract_if(.., |word| find(table, word).is_some()).collect();
    match named[..] {
        [first, second, ..] => Err(format!("it takes only one of `{first}` and `{second}`")),
        _ => Ok(named.first().and_then(|word| find(table, word)).unwrap_or(table[0].1)),
    }
}

/// Parses a sampler's modes, which have commas between them.
pub fn sampler(text: &str) -> Result<Sampler, String> {
    let mut words: Vec<_> = text.split(',').map(str::trim).collect();
    let sampler = Sampler {
        is_normalised: take_mode(&mut words, &COORDINATES)?,
        address_mode: take_mode(&mut words, &ADDRESS_MODES)?,
        filter_mode: take_mode(&mut words, &FILTERS)?,
    };
    if let Some(unknown) = words.first() {
        let known = [list(&FILTERS), list(&ADDRESS_MODES), list(&COORDINATES)].join("; ");
        return Err(format!("`{unknown}` is not a mode of a sampler; those are {known}"));
    }
    let repeats = matches!(sampler.address_mode, AddressMode::Repeat | AddressMode::MirroredRepeat);
    if repeats && !sampler.is_normalised {
        return Err("a sampler that repeats must also be `normalized`".into());
    }
    Ok(sampler)
}
