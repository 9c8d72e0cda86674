//! Loads and stores pixels, and converts between their formats and colours.
//!
//! A pixel takes three steps, each a `switch` on a part of the format: its bytes are *words*, whose
//! bits are *channels*, which are the *components* of a colour. For each class there is one
//! function to load and one to store, which is inlined only once the format is known.

use petrary_target::image::{ChannelBits, ChannelOrder, ChannelType, ImageFormat};

use super::ChannelClass;
use crate::builtins::CScalar::{self, Bool, Float, Half, Int, Long, Uchar, Uint, Ushort};
use crate::builtins::num::Num;
use crate::ir::{AccessFlags, Inlining, Op, Quick, TargetFeature, Unary};

/// Red, green, blue and alpha.
pub(super) type Colour<'a> = [Num<'a>; 4];

/// The bytes of a pixel as `uint`s. Those beyond its size are ignored.
type Words<'a> = [Num<'a>; 4];

/// The sizes that pixels have.
const PIXEL_BYTES: [u32; 5] = [1, 2, 4, 8, 16];

/// The pixel that a read needs.
#[derive(Clone, Copy)]
pub(super) struct PixelIndex<'a> {
    pub actual: Num<'a>,
    /// An index that mostly equals the actual one, and that SIMD lanes may load faster.
    pub usual: Num<'a>,
    /// Whether there is a pixel. If not, the read gives the border's colour.
    pub is_present: Num<'a>,
}

/// The [code](ImageFormat::code) of a format, in the code that is being written.
#[derive(Clone, Copy)]
pub(super) struct Format<'a>(pub Num<'a>);

/// How a channel's bits stand for a float.
#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Float,
    Half,
    /// A `u32`, which no `int` holds.
    Unsigned,
    /// A signed normalised integer, whose two lowest values both stand for -1.
    Snorm,
    /// An unsigned normalised integer.
    Unorm,
    /// Any other integer, which stands for itself.
    Integer,
}

impl Encoding {
    fn of(ty: ChannelType) -> Self {
        match ty {
            ChannelType::F32 => Self::Float,
            ChannelType::F16 => Self::Half,
            ChannelType::U32 => Self::Unsigned,
            ChannelType::Snorm8 | ChannelType::Snorm16 => Self::Snorm,
            _ if ty.is_normalised() => Self::Unorm,
            _ => Self::Integer,
        }
    }
}

/// Returns the number by which a format's code names a type.
pub(super) fn type_code(ty: ChannelType) -> u64 {
    ty as u64 - ChannelType::Snorm8 as u64
}

/// Returns the integer that stands for 1.0 in each channel.
fn ones(ty: ChannelType) -> [i64; 4] {
    ty.ranges().map(|(_, highest)| if ty.is_normalised() { highest.max(1) } else { 1 })
}

impl<'a> Format<'a> {
    fn part(self, index: usize) -> Num<'a> {
        (self.0 >> ImageFormat::SHIFTS[index]) & 0xff
    }

    pub fn order(self) -> Num<'a> {
        self.part(0)
    }

    pub fn channel_type(self) -> Num<'a> {
        self.part(1)
    }

    fn by_order<const N: usize>(self, arm: impl Fn(ChannelOrder) -> [Num<'a>; N]) -> [Num<'a>; N] {
        let case = |&order: &ChannelOrder| (order as u64 - ChannelOrder::R as u64, order);
        self.order().switch(ChannelOrder::ALL.iter().map(case), arm)
    }

    /// Writes a `switch` with one arm for each distinct `property` of the channels' types.
    fn by_type<P: Copy + PartialEq, const N: usize>(
        self,
        property: impl Fn(ChannelType) -> P,
        arm: impl Fn(P) -> [Num<'a>; N],
    ) -> [Num<'a>; N] {
        let cases = ChannelType::ALL.iter().map(|&ty| (type_code(ty), property(ty)));
        self.channel_type().switch(cases, arm)
    }

    fn by_size<const N: usize>(self, arm: impl Fn(u32) -> [Num<'a>; N]) -> [Num<'a>; N] {
        self.part(2).switch(PIXEL_BYTES.map(|bytes| (bytes.into(), bytes)), arm)
    }

    fn float(self, value: f64) -> Num<'a> {
        self.0.writer.constant(Float, Float.encode(value))
    }

    /// Returns the colour of a pixel.
    pub fn load(self, pixels: Num<'a>, index: PixelIndex<'a>, class: ChannelClass) -> Colour<'a> {
        let writer = pixels.writer;
        let is_float = class == ChannelClass::Float;
        let name = if is_float { "image.load_floats" } else { "image.load_integers" };
        let args = [pixels, self.0, index.actual, index.usual, index.is_present];
        let colour = writer.call(name, &args, |params| {
            writer.builder().function.inlining = Inlining::Never;
            let &[pixels, format, actual, usual, is_present] = params else { unreachable!() };
            let format = Self(format);
            let words = format.load_words(pixels, PixelIndex { actual, usual, is_present });
            let channels = format.unpack(words);
            format.components(if is_float { format.to_floats(channels) } else { channels })
        });
        colour.map(|lane| Num { ty: class.scalar(), ..lane })
    }

    /// Stores a colour, whose type gives its class.
    pub fn store(self, pixels: Num<'a>, index: Num<'a>, colour: Colour<'a>) {
        let writer = pixels.writer;
        let [red, green, blue, alpha] = colour;
        writer.call("image.store", &[pixels, self.0, index, red, green, blue, alpha], |params| {
            writer.builder().function.inlining = Inlining::Never;
            let &[pixels, format, index, red, green, blue, alpha] = params else { unreachable!() };
            let format = Self(format);
            let channels = format.channels([red, green, blue, alpha]);
            let integers = if red.ty.is_float() {
                format.to_integers(channels)
            } else {
                format.clamp(channels)
            };
            format.store_words(pixels, index, format.pack(integers));
            []
        });
    }

    fn load_words(self, pixels: Num<'a>, index: PixelIndex<'a>) -> Words<'a> {
        let writer = pixels.writer;
        let zeros = [writer.constant(Uint, 0); 4];
        let load_at = |index: Num<'a>| {
            self.by_size(|bytes| {
                let mut words = zeros;
                for (word, (address, access, ty)) in
                    words.iter_mut().zip(parts(pixels, index, bytes))
                {
                    *word = writer.apply(Op::Load(access), &[address], ty).cast(Uint);
                }
                words
            })
        };
        // Zeros decode to the border's colour in every format.
        let load_actual = || index.is_present.compute_if_true(zeros, || load_at(index.actual));
        let has_lanes = writer.apply(Op::TargetHas(TargetFeature::SimdLanes), &[], Bool);
        let load_either = || {
            let is_usual = index.is_present & index.usual.eq(index.actual);
            let is_unusual = index.is_present & index.usual.ne(index.actual);
            let words = is_usual.compute_if_true(zeros, || load_at(index.usual));
            is_unusual.compute_if_true(words, || load_at(index.actual))
        };
        has_lanes.choose(load_either, load_actual)
    }

    fn store_words(self, pixels: Num<'a>, index: Num<'a>, words: Words<'a>) {
        self.by_size(|bytes| {
            for (word, (address, access, ty)) in words.iter().zip(parts(pixels, index, bytes)) {
                pixels.writer.effect(Op::Store(access), &[address, word.cast(ty)]);
            }
            []
        });
    }

    /// Returns each channel's bits as an `int`, extended by their sign if they have one.
    fn unpack(self, words: Words<'a>) -> [Num<'a>; 4] {
        let layout =
            |ty: ChannelType| (ty.channel_bits(), ty.is_signed() && ty != ChannelType::I32);
        self.by_type(layout, |(channels, is_signed)| {
            channels.map(|ChannelBits { first, count }| {
                let word = words[first as usize / 32];
                let bits = match count {
                    0 => word.like(0),
                    32 => word,
                    _ if is_signed => (word << (32 - first % 32 - count)).cast(Int) >> (32 - count),
                    _ => (word >> (first % 32)) & ((1 << count) - 1),
                };
                bits.cast(Int)
            })
        })
    }

    fn pack(self, channels: [Num<'a>; 4]) -> Words<'a> {
        self.by_type(ChannelType::channel_bits, |places| {
            let mut words = [self.0.writer.constant(Uint, 0); 4];
            for (channel, ChannelBits { first, count }) in channels.into_iter().zip(places) {
                let word = &mut words[first as usize / 32];
                *word = *word | (channel.cast(Uint) & ((1u64 << count) - 1)) << (first % 32);
            }
            words
        })
    }

    fn to_floats(self, channels: [Num<'a>; 4]) -> [Num<'a>; 4] {
        // A kernel that multiplies a normalised float back expects a whole number, so the quotient
        // must be correctly rounded. It is, if the reciprocal is a power of two plus the rest.
        let steps: [_; 8] = self.by_type(ones, |ones| {
            std::array::from_fn(|index| {
                let one = ones[index / 2] as f64;
                let coarse = 1.0 / (one + 1.0);
                self.float([coarse, 1.0 / one - coarse][index % 2])
            })
        });
        let normalised = |index: usize| {
            let number = channels[index].cast(Float);
            number.mad(steps[2 * index + 1], number * steps[2 * index])
        };
        self.by_type(Encoding::of, |encoding| {
            std::array::from_fn(|index| {
                let channel = channels[index];
                match encoding {
                    Encoding::Float => channel.reinterpret(Float),
                    Encoding::Half => channel.cast(Ushort).reinterpret(Half).cast(Float),
                    Encoding::Unsigned => channel.bits().cast(Float),
                    Encoding::Snorm => normalised(index).max(-1.0),
                    Encoding::Unorm => normalised(index),
                    Encoding::Integer => channel.cast(Float),
                }
            })
        })
    }

    /// Returns the bits for each channel's float, rounded to nearest even and saturated.
    fn to_integers(self, channels: [Num<'a>; 4]) -> [Num<'a>; 4] {
        let scales = self.by_type(ones, |ones| ones.map(|one| self.float(one as f64)));
        let encoding = |ty| match Encoding::of(ty) {
            Encoding::Snorm | Encoding::Unorm => Encoding::Integer,
            other => other,
        };
        self.by_type(encoding, |encoding| match encoding {
            Encoding::Float => channels.map(|channel| channel.reinterpret(Int)),
            Encoding::Half => channels.map(|channel| channel.cast(Half).bits().cast(Int)),
            Encoding::Unsigned => {
                channels.map(|channel| channel.unary(Unary::RoundToEven).cast(Uint).cast(Int))
            }
            _ => self.clamp(std::array::from_fn(|index| {
                (channels[index] * scales[index]).unary(Unary::RoundToEven).cast(Int)
            })),
        })
    }

    /// Clamps `int`s or `uint`s to the range of their channels.
    fn clamp(self, channels: [Num<'a>; 4]) -> [Num<'a>; 4] {
        let like = channels[0];
        let (least, most) = like.ty.range();
        let limits: [_; 8] = self.by_type(ChannelType::ranges, |ranges| {
            std::array::from_fn(|index| {
                let (low, high) = ranges[index / 2];
                like.like(i128::from([low, high][index % 2]).clamp(least, most))
            })
        });
        std::array::from_fn(|index| {
            channels[index].max(limits[2 * index]).min(limits[2 * index + 1])
        })
    }

    /// Returns the colour that has these channels.
    fn components(self, channels: [Num<'a>; 4]) -> Colour<'a> {
        let first = channels[0];
        let [zero, one] = [0, 1].map(|value| self.0.like(value).cast(first.ty));
        self.by_order(|order| {
            let mut colour = match order {
                ChannelOrder::Intensity => [first; 4],
                ChannelOrder::Luminance => [first, first, first, one],
                _ => [zero, zero, zero, one],
            };
            for (&component, channel) in order.components().iter().zip(channels) {
                let is_encoded = order.is_srgb() && component < 3 && channel.ty.is_float();
                colour[component] = if is_encoded { srgb_to_linear(channel) } else { channel };
            }
            colour
        })
    }

    /// Returns the channels that hold a colour.
    fn channels(self, colour: Colour<'a>) -> [Num<'a>; 4] {
        self.by_order(|order| {
            let mut channels = [colour[0].like(0); 4];
            for (&component, channel) in order.components().iter().zip(&mut channels) {
                let value = colour[component];
                let is_encoded = order.is_srgb() && component < 3 && value.ty.is_float();
                *channel = if is_encoded { linear_to_srgb(value) } else { value };
            }
            channels
        })
    }
}

/// Returns the address, the flags and the type for each word of a pixel of this size.
fn parts<'a>(
    pixels: Num<'a>,
    index: Num<'a>,
    bytes: u32,
) -> impl Iterator<Item = (Num<'a>, AccessFlags, CScalar)> {
    let start = pixels.advance(index.cast(Long), bytes);
    let ty = match bytes {
        1 => Uchar,
        2 => Ushort,
        _ => Uint,
    };
    (0..bytes.div_ceil(4)).map(move |word| {
        let align = 1 << (bytes | (4 * word)).trailing_zeros();
        (start.advance(word, 4), AccessFlags::aligned(align), ty)
    })
}

/// The transfer function of IEC 61966-2-1, and its inverse.
fn linear_to_srgb(linear: Num<'_>) -> Num<'_> {
    let [encoded] = linear.writer.call("image.linear_to_srgb", &[linear], |params| {
        let linear = params[0].max(0.0).min(1.0);
        let curve = power(linear, 1.0 / 2.4) * 1.055 - 0.055;
        [curve.replace_if(linear.lt(0.0031308), linear * 12.92)]
    });
    encoded
}

fn srgb_to_linear(encoded: Num<'_>) -> Num<'_> {
    let [linear] = encoded.writer.call("image.srgb_to_linear", &[encoded], |params| {
        let encoded = params[0];
        let curve = power((encoded + 0.055) * (1.0 / 1.055), 2.4).replace_if(encoded.ge(1.0), 1.0);
        [curve.replace_if(encoded.le(0.04045), encoded * (1.0 / 12.92))]
    });
    linear
}

fn power(base: Num<'_>, exponent: f64) -> Num<'_> {
    (base.quick(Quick::Log2) * exponent).quick(Quick::Exp2)
}
