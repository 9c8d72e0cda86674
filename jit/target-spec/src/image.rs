//! Images and samplers: their formats, and the numbers that describe them to a kernel.
//!
//! An image is a buffer with a description. The `petrary` crate offers these types to its users.

use serde::{Deserialize, Serialize};

/// The shape of an image. An array's layers count as its last dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ImageKind {
    /// One row: `image1d_t`.
    Image1D,
    /// One row, which OpenCL makes from a buffer: `image1d_buffer_t`.
    Image1DBuffer,
    /// Layers of one row each: `image1d_array_t`.
    Image1DArray,
    /// Rows: `image2d_t`.
    Image2D,
    /// Layers of rows: `image2d_array_t`.
    Image2DArray,
    /// Slices of rows, which are filtered together: `image3d_t`.
    Image3D,
}

impl ImageKind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Image1D,
        Self::Image1DBuffer,
        Self::Image1DArray,
        Self::Image2D,
        Self::Image2DArray,
        Self::Image3D,
    ];

    /// Returns the number of a pixel's coordinates, including its layer.
    pub fn dimensions(self) -> usize {
        match self {
            Self::Image1D | Self::Image1DBuffer => 1,
            Self::Image1DArray | Self::Image2D => 2,
            Self::Image2DArray | Self::Image3D => 3,
        }
    }

    /// Returns whether the last coordinate chooses a layer.
    pub fn is_array(self) -> bool {
        matches!(self, Self::Image1DArray | Self::Image2DArray)
    }

    /// Returns the name of the type in OpenCL C, without its `_t`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Image1D => "image1d",
            Self::Image1DBuffer => "image1d_buffer",
            Self::Image1DArray => "image1d_array",
            Self::Image2D => "image2d",
            Self::Image2DArray => "image2d_array",
            Self::Image3D => "image3d",
        }
    }
}

/// What a kernel declares that it does with an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ImageAccess {
    /// `read_only`
    ReadOnly,
    /// `write_only`
    WriteOnly,
    /// `read_write`
    ReadWrite,
}

impl ImageAccess {
    /// Every qualifier.
    pub const ALL: &[Self] = &[Self::ReadOnly, Self::WriteOnly, Self::ReadWrite];

    /// Returns the qualifier as OpenCL C spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read_only",
            Self::WriteOnly => "write_only",
            Self::ReadWrite => "read_write",
        }
    }
}

/// The type of a kernel's image parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImageType {
    /// The kind of image that the parameter takes.
    pub kind: ImageKind,
    /// Whether the kernel reads the image, writes it, or both.
    pub access: ImageAccess,
    /// Whether the kernel sees one number in each pixel, as in `image2d_depth_t`.
    pub is_depth: bool,
}

/// The channels of a pixel, in their order in memory. `as u32` gives OpenCL's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChannelOrder {
    /// Red alone.
    R = 0x10B0,
    /// Alpha alone.
    A = 0x10B1,
    /// Red and green.
    Rg = 0x10B2,
    /// Red and alpha.
    Ra = 0x10B3,
    /// Red, green and blue, packed in one word.
    Rgb = 0x10B4,
    /// Red, green, blue and alpha.
    Rgba = 0x10B5,
    /// Blue, green, red and alpha.
    Bgra = 0x10B6,
    /// Alpha, red, green and blue.
    Argb = 0x10B7,
    /// One channel that stands for all four.
    Intensity = 0x10B8,
    /// One channel that stands for red, green and blue.
    Luminance = 0x10B9,
    /// One channel that holds a depth.
    Depth = 0x10BD,
    /// As `Rgba`, with colours that are stored in sRGB and that kernels see as linear.
    Srgba = 0x10C1,
    /// As `Bgra`, with colours that are stored in sRGB and that kernels see as linear.
    Sbgra = 0x10C2,
    /// Alpha, blue, green and red.
    Abgr = 0x10C3,
}

impl ChannelOrder {
    /// Every order.
    pub const ALL: &[Self] = {
        use ChannelOrder::*;
        &[R, A, Rg, Ra, Rgb, Rgba, Bgra, Argb, Intensity, Luminance, Depth, Srgba, Sbgra, Abgr]
    };

    /// Returns the component that each stored channel holds, from 0 for red to 3 for alpha.
    pub fn components(self) -> &'static [usize] {
        match self {
            Self::R | Self::Intensity | Self::Luminance | Self::Depth => &[0],
            Self::A => &[3],
            Self::Rg => &[0, 1],
            Self::Ra => &[0, 3],
            Self::Rgb => &[0, 1, 2],
            Self::Rgba | Self::Srgba => &[0, 1, 2, 3],
            Self::Bgra | Self::Sbgra => &[2, 1, 0, 3],
            Self::Argb => &[3, 0, 1, 2],
            Self::Abgr => &[3, 2, 1, 0],
        }
    }

    /// Returns whether colours are stored in sRGB.
    pub fn is_srgb(self) -> bool {
        matches!(self, Self::Srgba | Self::Sbgra)
    }
}

/// How a pixel's channels are stored. `as u32` gives OpenCL's code.
///
/// Kernels see a `Unorm` integer as a float from 0 to 1, and an `Snorm` one as from -1 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChannelType {
    /// A normalised `i8`.
    Snorm8 = 0x10D0,
    /// A normalised `i16`.
    Snorm16 = 0x10D1,
    /// A normalised `u8`.
    Unorm8 = 0x10D2,
    /// A normalised `u16`.
    Unorm16 = 0x10D3,
    /// Three normalised channels in a `u16`, with red in the highest bits.
    Unorm565 = 0x10D4,
    /// Three normalised channels in a `u16`, below one unused bit.
    Unorm555 = 0x10D5,
    /// Three normalised channels in a `u32`, below two unused bits.
    Unorm101010 = 0x10D6,
    /// An `i8`.
    I8 = 0x10D7,
    /// An `i16`.
    I16 = 0x10D8,
    /// An `i32`.
    I32 = 0x10D9,
    /// A `u8`.
    U8 = 0x10DA,
    /// A `u16`.
    U16 = 0x10DB,
    /// A `u32`.
    U32 = 0x10DC,
    /// An `f16`.
    F16 = 0x10DD,
    /// An `f32`.
    F32 = 0x10DE,
    /// Four normalised channels in a `u32`, with alpha in the lowest two bits.
    Unorm1010102 = 0x10E0,
}

/// The bits of a pixel that hold one channel, counted from the lowest bit of its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelBits {
    pub first: u32,
    pub count: u32,
}

impl ChannelType {
    /// Every type.
    pub const ALL: &[Self] = {
        use ChannelType::*;
        &[
            Snorm8,
            Snorm16,
            Unorm8,
            Unorm16,
            Unorm565,
            Unorm555,
            Unorm101010,
            I8,
            I16,
            I32,
            U8,
            U16,
            U32,
            F16,
            F32,
            Unorm1010102,
        ]
    };

    /// Returns whether kernels see the channels as integers.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::U8 | Self::U16 | Self::U32)
    }

    /// Returns whether the channels are stored as signed integers.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Snorm8 | Self::Snorm16 | Self::I8 | Self::I16 | Self::I32)
    }

    /// Returns whether the channels are stored as integers, and seen as floats.
    pub fn is_normalised(self) -> bool {
        !self.is_integer() && !matches!(self, Self::F16 | Self::F32)
    }

    /// Returns the bits of each of four channels. A channel that the type lacks has none.
    #[doc(hidden)]
    pub fn channel_bits(self) -> [ChannelBits; 4] {
        let in_a_row = |count: u32| [0, 1, 2, 3].map(|index| (index * count, count));
        let places = match self {
            Self::Snorm8 | Self::Unorm8 | Self::I8 | Self::U8 => in_a_row(8),
            Self::Snorm16 | Self::Unorm16 | Self::I16 | Self::U16 | Self::F16 => in_a_row(16),
            Self::I32 | Self::U32 | Self::F32 => in_a_row(32),
            Self::Unorm565 => [(11, 5), (5, 6), (0, 5), (0, 0)],
            Self::Unorm555 => [(10, 5), (5, 5), (0, 5), (0, 0)],
            Self::Unorm101010 => [(20, 10), (10, 10), (0, 10), (0, 0)],
            Self::Unorm1010102 => [(22, 10), (12, 10), (2, 10), (0, 2)],
        };
        places.map(|(first, count)| ChannelBits { first, count })
    }

    /// Returns the lowest and the highest integer that each channel's bits hold.
    #[doc(hidden)]
    pub fn ranges(self) -> [(i64, i64); 4] {
        self.channel_bits().map(|bits| {
            let values = 1i64 << bits.count;
            if self.is_signed() { (-values / 2, values / 2 - 1) } else { (0, values - 1) }
        })
    }
}

/// The format of an image's pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageFormat {
    /// Which channels a pixel has.
    pub order: ChannelOrder,
    /// How each channel is stored.
    pub channel_type: ChannelType,
}

impl ImageFormat {
    /// One normalised byte.
    pub const R8: Self = Self::new(ChannelOrder::R, ChannelType::Unorm8);
    /// Four normalised bytes.
    pub const RGBA8: Self = Self::new(ChannelOrder::Rgba, ChannelType::Unorm8);
    /// One `f32`.
    pub const R32F: Self = Self::new(ChannelOrder::R, ChannelType::F32);
    /// Four `f32`s.
    pub const RGBA32F: Self = Self::new(ChannelOrder::Rgba, ChannelType::F32);

    /// Where [`ImageFormat::code`] has the byte of the order, the type and the pixel's size.
    #[doc(hidden)]
    pub const SHIFTS: [u32; 3] = [0, 8, 16];

    /// Pairs an order with a type, which need not be [valid](ImageFormat::is_valid).
    pub const fn new(order: ChannelOrder, channel_type: ChannelType) -> Self {
        Self { order, channel_type }
    }

    /// Returns every valid format. All devices have all of them.
    pub fn all() -> impl Iterator<Item = Self> {
        let with_each_type =
            |&order| ChannelType::ALL.iter().map(move |&channel_type| Self { order, channel_type });
        ChannelOrder::ALL.iter().flat_map(with_each_type).filter(|format| format.is_valid())
    }

    /// Returns whether OpenCL allows this order with this type.
    pub fn is_valid(self) -> bool {
        use ChannelOrder::*;
        use ChannelType::*;
        match (self.order, self.channel_type) {
            (order, Unorm565 | Unorm555 | Unorm101010) => order == Rgb,
            (order, Unorm1010102) => order == Rgba,
            (Rgb, _) => false,
            (R | A | Rg | Ra | Rgba, _) => true,
            (Bgra | Argb | Abgr, ty) => matches!(ty, Snorm8 | Unorm8 | I8 | U8),
            (Intensity | Luminance, ty) => !ty.is_integer(),
            (Depth, ty) => matches!(ty, Unorm16 | F32),
            (Srgba | Sbgra, ty) => ty == Unorm8,
        }
    }

    /// Returns the size of a pixel.
    pub fn pixel_bytes(self) -> usize {
        let channels = &self.channel_type.channel_bits()[..self.order.components().len()];
        channels.iter().map(|bits| bits.count as usize).sum::<usize>().div_ceil(8)
    }

    /// Returns the bytes of a pixel with this red, green, blue and alpha, rounded and clamped as
    /// by a kernel's write.
    pub fn encode(self, colour: [f64; 4]) -> Vec<u8> {
        let ty = self.channel_type;
        let mut pixel = 0u128;
        for (channel, &component) in self.order.components().iter().enumerate() {
            let mut value = colour[component];
            if self.order.is_srgb() && component < 3 {
                value = linear_to_srgb(value);
            }
            let (low, high) = ty.ranges()[channel];
            if ty.is_normalised() {
                value = (value as f32 * high as f32).into();
            }
            let number = match ty {
                ChannelType::F16 => half::f16::from_f64(value).to_bits().into(),
                ChannelType::F32 => (value as f32).to_bits().into(),
                _ => (value.round_ties_even() as i64).clamp(low, high),
            };
            let bits = ty.channel_bits()[channel];
            pixel |= (number as u128 & ((1 << bits.count) - 1)) << bits.first;
        }
        pixel.to_le_bytes()[..self.pixel_bytes()].to_vec()
    }

    /// Returns the number by which a kernel knows the format. The order and the type are counted
    /// from the first of their codes.
    #[doc(hidden)]
    pub fn code(self) -> u32 {
        let [order_shift, type_shift, size_shift] = Self::SHIFTS;
        let order = self.order as u32 - ChannelOrder::R as u32;
        let channel_type = self.channel_type as u32 - ChannelType::Snorm8 as u32;
        order << order_shift
            | channel_type << type_shift
            | (self.pixel_bytes() as u32) << size_shift
    }
}

/// The transfer function of IEC 61966-2-1.
fn linear_to_srgb(linear: f64) -> f64 {
    if linear < 0.0031308 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

/// What a sampler gives for coordinates outside the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressMode {
    /// The kernel promises that there are none. A checked kernel reports them, and any other gets
    /// the nearest pixel.
    None = 0,
    /// The nearest pixel.
    ClampToEdge = 2,
    /// Zeros, with an alpha of 1 if the format has no alpha. OpenCL calls this `CLK_ADDRESS_CLAMP`.
    ClampToBorder = 4,
    /// The image repeats. This needs normalised coordinates.
    Repeat = 6,
    /// The image repeats, and every other copy is mirrored. This needs normalised coordinates.
    MirroredRepeat = 8,
}

/// What a sampler gives between the centres of pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FilterMode {
    /// The pixel that holds the point.
    Nearest = 0x10,
    /// A linear blend of the 2, 4 or 8 pixels around the point.
    Linear = 0x20,
}

/// How a kernel reads an image at a point: the argument for a `sampler_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    /// Whether coordinates run from 0 to 1 across the image, and not from 0 to its size.
    pub is_normalised: bool,
    /// What lies outside the image.
    pub address_mode: AddressMode,
    /// What lies between the centres of pixels.
    pub filter_mode: FilterMode,
}

impl Sampler {
    /// Takes the pixel that holds a point. Coordinates count pixels, and the edges go on for ever.
    pub const NEAREST: Self = Self {
        is_normalised: false,
        address_mode: AddressMode::ClampToEdge,
        filter_mode: FilterMode::Nearest,
    };
    /// Like [`Sampler::NEAREST`], but blends the pixels around the point.
    pub const BILINEAR: Self = Self { filter_mode: FilterMode::Linear, ..Self::NEAREST };

    /// The bit of [`Sampler::code`] for normalised coordinates.
    #[doc(hidden)]
    pub const NORMALISED_BIT: u32 = 1;
    /// The bits of [`Sampler::code`] that hold the [`AddressMode`].
    #[doc(hidden)]
    pub const ADDRESS_BITS: u32 = 0xe;

    /// Returns the number by which a kernel knows the sampler, which is made of OpenCL C's `CLK_`
    /// constants.
    #[doc(hidden)]
    pub fn code(self) -> u32 {
        u32::from(self.is_normalised) | self.address_mode as u32 | self.filter_mode as u32
    }

    /// Returns the sampler that a kernel takes this number for.
    #[doc(hidden)]
    pub fn from_code(code: u32) -> Self {
        use AddressMode::{ClampToBorder, ClampToEdge, MirroredRepeat, Repeat};
        let mut modes = [ClampToEdge, ClampToBorder, Repeat, MirroredRepeat].into_iter();
        let address_mode = modes.find(|&mode| mode as u32 == code & Self::ADDRESS_BITS);
        let is_linear = code & FilterMode::Linear as u32 != 0;
        Self {
            is_normalised: code & Self::NORMALISED_BIT != 0,
            address_mode: address_mode.unwrap_or(AddressMode::None),
            filter_mode: if is_linear { FilterMode::Linear } else { FilterMode::Nearest },
        }
    }
}

/// One number of an image's description. Each is below 2^31, and so is the index of every pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ImageField {
    /// The [code](ImageFormat::code) of the format.
    Format,
    Width,
    /// The size in the second dimension, which is 1 if the image has none.
    Height,
    /// The size in the third dimension, which is 1 if the image has none.
    Depth,
    /// The pixels from the start of one row to the next.
    RowStride,
    /// The pixels from the start of one slice to the next.
    SliceStride,
}

impl ImageField {
    pub const ALL: [Self; 6] =
        [Self::Format, Self::Width, Self::Height, Self::Depth, Self::RowStride, Self::SliceStride];

    pub fn name(self) -> &'static str {
        ["format", "width", "height", "depth", "row_stride", "slice_stride"][self as usize]
    }
}
