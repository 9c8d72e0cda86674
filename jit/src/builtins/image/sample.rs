//! Finds the pixels that a read needs, by the sampler's rules, and blends them.
//!
//! Whatever the coordinates are, no read leaves the image. Where OpenCL leaves a result undefined,
//! it is that of the nearest pixel.

use petrary_target::image::{AddressMode, FilterMode, Sampler};

use super::pixel::{Colour, PixelIndex};
use super::{ChannelClass, ImageValue, VALUE_TYPES};
use crate::builtins::CScalar::{Float, Int};
use crate::builtins::num::{Num, Nums};
use crate::ir::Unary;

/// A sampler in the code that is being written.
#[derive(Clone, Copy)]
pub(super) struct SamplerValue<'a>(pub Num<'a>);

impl<'a> SamplerValue<'a> {
    pub fn has_mode(self, mode: AddressMode) -> Num<'a> {
        (self.0 & Sampler::ADDRESS_BITS).eq(mode as u32)
    }

    fn is_normalised(self) -> Num<'a> {
        (self.0 & Sampler::NORMALISED_BIT).ne(0)
    }

    fn is_linear(self) -> Num<'a> {
        (self.0 & FilterMode::Linear as u32).ne(0)
    }

    fn repeats(self) -> Num<'a> {
        self.is_normalised() & self.has_mode(AddressMode::Repeat)
    }

    /// Converts a coordinate to pixels. If the image repeats, the result lies within it.
    pub fn in_pixels(self, coordinate: Num<'a>, size: Num<'a>) -> Num<'a> {
        let repeated = coordinate - coordinate.unary(Unary::Floor);
        let nearest_even = (coordinate * 0.5).unary(Unary::RoundToEven) * 2.0;
        let mirrored = (coordinate - nearest_even).unary(Unary::FAbs);
        let normalised = coordinate
            .replace_if(self.has_mode(AddressMode::Repeat), repeated)
            .replace_if(self.has_mode(AddressMode::MirroredRepeat), mirrored);
        coordinate.replace_if(self.is_normalised(), normalised * size)
    }
}

/// One read of an image.
#[derive(Clone, Copy)]
struct ImageRead<'a> {
    image: ImageValue<'a>,
    class: ChannelClass,
    sampler: SamplerValue<'a>,
}

/// Returns the colour at a point, which has an integer or a float for each dimension.
pub(super) fn read<'a>(
    image: ImageValue<'a>,
    class: ChannelClass,
    sampler: Num<'a>,
    at: &[Num<'a>],
) -> Colour<'a> {
    if !at[0].ty.is_float() {
        let read = ImageRead { image, class, sampler: SamplerValue(sampler) };
        return read.pixel(at, Neighbours::MayFormRow);
    }
    // Most samplers are constants. Each gets a function of its own, without the other modes.
    let known = sampler.as_constant();
    let variety = known.map_or("any".into(), |code| code.to_string());
    let name = format!("image.sample.{}.{}.{variety}", image.kind.name(), class.suffix());
    let mut args = image.values_and(&[sampler]);
    args.extend_from_slice(at);
    let colour = sampler.writer.call(&name, &args, |params| {
        let (&given, at) = params[VALUE_TYPES.len()..].split_first().expect("it was passed");
        let sampler = SamplerValue(known.map_or(given, |code| given.like(code)));
        ImageRead { image: ImageValue::new(image.kind, params), class, sampler }.point(at)
    });
    colour.map(|lane| Num { ty: class.scalar(), ..lane })
}

/// Whether neighbouring work-items are likely to read neighbouring pixels, as far as the compiler
/// can tell from their coordinates.
#[derive(Clone, Copy, PartialEq)]
enum Neighbours {
    MayFormRow,
    Scattered,
}

impl<'a> ImageRead<'a> {
    /// Returns the number of dimensions that the sampler applies to, which excludes the layer.
    fn sampled_dimensions(self) -> usize {
        self.image.kind.dimensions() - usize::from(self.image.kind.is_array())
    }

    /// Returns the colour at integer coordinates, which may lie outside the image.
    fn pixel(self, at: &[Num<'a>], neighbours: Neighbours) -> Colour<'a> {
        let Self { image, class, sampler } = self;
        let has_border = sampler.has_mode(AddressMode::ClampToBorder);
        let is_present = !has_border | image.holds(&at[..self.sampled_dimensions()]);
        let mut nearest: Nums<'a> =
            at.iter().zip(image.size).map(|(&c, size)| c.min(size - 1).max(0)).collect();
        let clamped = image.index(&nearest);
        nearest[0] = at[0];
        let unclamped = image.index(&nearest);
        // With a border, only pixels within the image are loaded.
        let actual = clamped.replace_if(has_border, unclamped);
        let usual = if neighbours == Neighbours::MayFormRow { unclamped } else { actual };
        image.format.load(image.pixels, PixelIndex { actual, usual, is_present }, class)
    }

    /// Returns the colour at float coordinates.
    fn point(self, at: &[Num<'a>]) -> Colour<'a> {
        let Self { image, class, sampler } = self;
        let (sampled, layer) = at.split_at(self.sampled_dimensions());
        let in_pixels = |(&c, size): (&Num<'a>, Num<'a>)| sampler.in_pixels(c, size.cast(Float));
        let point: Nums<'a> = sampled.iter().zip(image.size).map(in_pixels).collect();
        let layer = layer.first().map(|layer| layer.unary(Unary::RoundToEven).cast(Int));
        if class != ChannelClass::Float {
            return self.nearest(&point, layer);
        }
        sampler.is_linear().choose(|| self.linear(&point, layer), || self.nearest(&point, layer))
    }

    fn nearest(self, point: &[Num<'a>], layer: Option<Num<'a>>) -> Colour<'a> {
        let holding = |(&c, size): (&Num<'a>, Num<'a>)| {
            let index = c.unary(Unary::Floor).cast(Int);
            // A coordinate just below a whole number may have been rounded up to the far edge.
            index.replace_if(self.sampler.repeats() & index.ge(size), 0)
        };
        let at: Nums<'a> = point.iter().zip(self.image.size).map(holding).chain(layer).collect();
        self.pixel(&at, Neighbours::Scattered)
    }

    fn linear(self, point: &[Num<'a>], layer: Option<Num<'a>>) -> Colour<'a> {
        let sides: Vec<_> =
            point.iter().zip(self.image.size).map(|(&c, size)| self.sides(c, size)).collect();
        let weighted_corner = |corner: usize| {
            let chosen = || sides.iter().enumerate().map(|(axis, both)| both[corner >> axis & 1]);
            let at: Nums<'a> = chosen().map(|side| side.index).chain(layer).collect();
            let weight = chosen().map(|side| side.weight).reduce(|a, b| a * b);
            let weight = weight.expect("an image has a dimension");
            self.pixel(&at, Neighbours::Scattered).map(|lane| lane * weight)
        };
        let mut sum = weighted_corner(0);
        for corner in 1..1 << sides.len() {
            let term = weighted_corner(corner);
            sum = std::array::from_fn(|lane| sum[lane] + term[lane]);
        }
        sum
    }

    /// Returns the pixels whose centres lie on either side of a coordinate.
    fn sides(self, coordinate: Num<'a>, size: Num<'a>) -> [Side<'a>; 2] {
        let from_centre = coordinate - 0.5;
        let whole = from_centre.unary(Unary::Floor);
        let fraction = from_centre - whole;
        // The limit keeps the next index from overflowing.
        let before = whole.cast(Int).min(i32::MAX - 1);
        let after = before + 1;
        let repeats = self.sampler.repeats();
        [
            Side {
                index: before.replace_if(repeats & before.lt(0), size - 1),
                weight: 1.0 - fraction,
            },
            Side { index: after.replace_if(repeats & after.ge(size), 0), weight: fraction },
        ]
    }
}

/// One of the two pixels that a linear filter blends along an axis.
#[derive(Clone, Copy)]
struct Side<'a> {
    index: Num<'a>,
    weight: Num<'a>,
}
