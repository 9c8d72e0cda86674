//! The image functions: `read_image*`, `write_image*` and `get_image_*`.
//!
//! An image is a buffer with a description, so addressing, filtering and formats are ordinary IR,
//! and every device gives the same answer.
//!
//! - A value of an image type is a short list of IR values, with the types [`VALUE_TYPES`]. A
//!   kernel gets them from [`param_values`], and passes them on like the lanes of a vector.
//! - A sampler is an i32 that is made of OpenCL C's `CLK_` constants.
//! - The general code chooses by the format and the sampler while it runs. In a variant both are
//!   constants, and `passes::specialise` folds the choices away.

mod check;
mod pixel;
mod sample;

use petrary_target::image::{ChannelOrder, ChannelType, ImageField, ImageKind, ImageType};
use smallvec::smallvec;

pub use self::check::ChannelClass;
use self::pixel::{Colour, Format};
use super::CScalar::{Float, Half, Int, Uint, Ulong};
use super::Implementation::Whole;
use super::TypePattern::{ColourOf, CoordinatesOf, Image, ImageSize, ScalarOf, Void};
use super::num::{BuiltinWriter, Num, Nums};
use super::signature::ImageSet::{Any, Arrays, Readable, Volumes, WithRows, Writable};
use super::{
    Builtin, BuiltinCall, BuiltinDestination, BuiltinType, CScalar, Library, TypePattern, TypeSet,
    row,
};
use crate::ir::{Builder, Module, Op, Space, Type, Value, Values};

/// The types of an image's IR values: the pointer to its pixels, and each [`ImageField`].
pub const VALUE_TYPES: [Type; 1 + ImageField::ALL.len()] = {
    let mut types = [Type::I32; 1 + ImageField::ALL.len()];
    types[0] = Type::Ptr(Space::Global);
    types
};

/// Returns the IR values of the image for the kernel's parameter `index`, which is `pointer`.
pub fn param_values(builder: &mut Builder, index: u32, pointer: Value) -> Values {
    let fields =
        ImageField::ALL.map(|field| builder.value(Op::Image(index, field), &[], Type::I32));
    [pointer].into_iter().chain(fields).collect()
}

const SAMPLER: TypePattern = ScalarOf(Uint);

/// Builds the table. Each line under `colours` has the last letters of the names of `read_image`
/// and `write_image`, and the type of their colours.
macro_rules! rows {
    (colours { $($letters:literal $ty:ident;)* } $($other:expr,)*) => {&[
        $(
            row(concat!("read_image", $letters), TypeSet::NONE,
                &[Image(Readable), CoordinatesOf(Int)], ColourOf($ty), Whole(read)),
            row(concat!("read_image", $letters), TypeSet::NONE,
                &[Image(Readable), SAMPLER, CoordinatesOf(Int)], ColourOf($ty), Whole(read)),
            row(concat!("read_image", $letters), TypeSet::NONE,
                &[Image(Readable), SAMPLER, CoordinatesOf(Float)], ColourOf($ty), Whole(read)),
            row(concat!("write_image", $letters), TypeSet::NONE,
                &[Image(Writable), CoordinatesOf(Int), ColourOf($ty)], Void, Whole(write)),
        )*
        $($other,)*
    ]};
}

pub(super) const BUILTINS: &[Builtin] = rows! {
    colours {
        "f" Float;
        "h" Half;
        "i" Int;
        "ui" Uint;
    }
    row("get_image_width", TypeSet::NONE, &[Image(Any)], ScalarOf(Int), Whole(|c| size(c, 0))),
    row("get_image_height", TypeSet::NONE, &[Image(WithRows)], ScalarOf(Int), Whole(|c| size(c, 1))),
    row("get_image_depth", TypeSet::NONE, &[Image(Volumes)], ScalarOf(Int), Whole(|c| size(c, 2))),
    row("get_image_dim", TypeSet::NONE, &[Image(WithRows)], ImageSize, Whole(dimensions)),
    row("get_image_array_size", TypeSet::NONE, &[Image(Arrays)], ScalarOf(Ulong), Whole(layers)),
    row("get_image_channel_order", TypeSet::NONE, &[Image(Any)], ScalarOf(Int), Whole(order)),
    row("get_image_channel_data_type", TypeSet::NONE, &[Image(Any)], ScalarOf(Int),
        Whole(channel_type)),
};

/// An image in the code that is being written.
#[derive(Clone, Copy)]
struct ImageValue<'a> {
    kind: ImageKind,
    pixels: Num<'a>,
    format: Format<'a>,
    size: [Num<'a>; 3],
    row_stride: Num<'a>,
    slice_stride: Num<'a>,
}

impl<'a> ImageValue<'a> {
    /// Takes an image from the first of `values`.
    fn new(kind: ImageKind, values: &[Num<'a>]) -> Self {
        let field = |field: ImageField| Num { ty: Int, ..values[1 + field as usize] };
        Self {
            kind,
            pixels: values[0],
            format: Format(field(ImageField::Format)),
            size: [ImageField::Width, ImageField::Height, ImageField::Depth].map(field),
            row_stride: field(ImageField::RowStride),
            slice_stride: field(ImageField::SliceStride),
        }
    }

    /// Returns the values that [`Self::new`] takes, followed by `more`.
    fn values_and(self, more: &[Num<'a>]) -> Nums<'a> {
        let [width, height, depth] = self.size;
        let own =
            [self.pixels, self.format.0, width, height, depth, self.row_stride, self.slice_stride];
        own.iter().chain(more).copied().collect()
    }

    /// Returns the index of the pixel at these coordinates, counted from the first.
    fn index(self, at: &[Num<'a>]) -> Num<'a> {
        let strides = [self.row_stride, self.slice_stride];
        let starts = at[1..].iter().zip(strides).map(|(&c, stride)| c.mul_without_overflow(stride));
        let row_start = starts.reduce(Num::add_without_overflow);
        row_start.map_or(at[0], |start| start.add_without_overflow(at[0]))
    }

    /// Returns whether the image has a pixel at these coordinates.
    fn holds(self, at: &[Num<'a>]) -> Num<'a> {
        let tests = at.iter().zip(self.size).map(|(&c, size)| c.bits().lt(size.bits()));
        tests.reduce(|a, b| a & b).expect("an image has a dimension")
    }

    /// Writes a colour, unless the coordinates are outside the image.
    fn write(self, at: &[Num<'a>], colour: Colour<'a>) {
        self.holds(at).if_true(|| self.format.store(self.pixels, self.index(at), colour));
    }
}

fn image_type(call: &BuiltinCall<'_>) -> ImageType {
    let BuiltinType::Image(ty) = call.overload.params[0] else {
        unreachable!("every image function takes its image first")
    };
    ty
}

fn image_of<'a>(call: &BuiltinCall<'a>) -> ImageValue<'a> {
    ImageValue::new(image_type(call).kind, &call.args[0])
}

fn read<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let image = image_of(call);
    let class = ChannelClass::of(call.overload.result.element().expect("colours are numbers"));
    let (sampler, at) = match &call.args[1..] {
        [sampler, at] => (sampler[0], at),
        _ => (call.writer.constant(Uint, 0), &call.args[1]),
    };
    let at = &at[..image.kind.dimensions()];
    check::access(image, class, sampler, at);
    let colour = sample::read(image, class, sampler, at);
    colour[..if image_type(call).is_depth { 1 } else { 4 }].into()
}

fn write<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let image = image_of(call);
    let at = &call.args[1][..image.kind.dimensions()];
    let given = &call.args[2];
    let class = ChannelClass::of(given[0].ty);
    // The one number of a depth image stands for all components.
    let colour = std::array::from_fn(|lane| given[lane.min(given.len() - 1)].cast(class.scalar()));
    check::access(image, class, call.writer.constant(Uint, 0), at);
    image.write(at, colour);
    Nums::new()
}

fn size<'a>(call: &BuiltinCall<'a>, dimension: usize) -> Nums<'a> {
    smallvec![image_of(call).size[dimension]]
}

fn dimensions<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let image = image_of(call);
    let [width, height, depth] = image.size;
    match image.kind {
        ImageKind::Image3D => smallvec![width, height, depth, width.like(0)],
        _ => smallvec![width, height],
    }
}

fn layers<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    size(call, image_type(call).kind.dimensions() - 1)
}

fn order<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    smallvec![image_of(call).format.order() + ChannelOrder::R as u32]
}

fn channel_type<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    smallvec![image_of(call).format.channel_type() + ChannelType::Snorm8 as u32]
}

/// A 2-D image of floats, for a front end that checks coordinates itself.
pub struct FloatImage<'a> {
    pub module: &'a mut Module,
    pub builder: &'a mut Builder,
    /// The image's IR values.
    pub values: &'a [Value],
}

impl FloatImage<'_> {
    /// Returns the colour at a point. Its coordinates are both i32s, or both f32s.
    pub fn read(self, sampler: Value, at: [Value; 2]) -> [Value; 4] {
        self.with(at, |image, at| {
            let sampler = image.pixels.writer.num(sampler, Uint);
            sample::read(image, ChannelClass::Float, sampler, &at).map(|lane| lane.value)
        })
    }

    /// Writes a colour to the pixel at two i32s, if there is one.
    pub fn write(self, at: [Value; 2], colour: [Value; 4]) {
        self.with(at, |image, at| {
            image.write(&at, colour.map(|lane| image.pixels.writer.num(lane, Float)));
        });
    }

    fn with<T>(
        self,
        at: [Value; 2],
        body: impl for<'a> FnOnce(ImageValue<'a>, [Num<'a>; 2]) -> T,
    ) -> T {
        let Self { module, builder, values } = self;
        let ty = CScalar::from_ir(builder.ty(at[0])).expect("coordinates are numbers");
        let library = &mut Library::of(module);
        BuiltinWriter::with(BuiltinDestination { module, library, builder }, |writer| {
            let values: Nums<'_> = values.iter().map(|&value| writer.num(value, Ulong)).collect();
            body(ImageValue::new(ImageKind::Image2D, &values), at.map(|c| writer.num(c, ty)))
        })
    }
}
