//! The rules that a checked kernel's uses of images must keep.
//!
//! A front end does not know whether its kernels will be checked. So each use calls a small function
//! that holds the faults, and the pipeline deletes those faults from kernels without checks.

use petrary_target::image::{AddressMode, ChannelType};

use super::pixel::type_code;
use super::sample::SamplerValue;
use super::{ImageValue, VALUE_TYPES};
use crate::builtins::CScalar;
use crate::builtins::num::{Num, Nums};
use crate::ir::{FaultKind, Inlining, Op, Unary};

/// The kind of numbers as which a kernel reads or writes channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelClass {
    Float,
    Signed,
    Unsigned,
}

impl ChannelClass {
    pub const ALL: [Self; 3] = [Self::Float, Self::Signed, Self::Unsigned];

    pub(super) fn of(scalar: CScalar) -> Self {
        match scalar {
            CScalar::Int => Self::Signed,
            CScalar::Uint => Self::Unsigned,
            _ => Self::Float,
        }
    }

    /// Returns the class that OpenCL allows for a type.
    pub fn for_type(ty: ChannelType) -> Self {
        match (ty.is_integer(), ty.is_signed()) {
            (false, _) => Self::Float,
            (true, true) => Self::Signed,
            (true, false) => Self::Unsigned,
        }
    }

    pub(super) fn scalar(self) -> CScalar {
        [CScalar::Float, CScalar::Int, CScalar::Uint][self as usize]
    }

    /// Returns the end of the names of OpenCL C's functions for this class.
    pub fn suffix(self) -> &'static str {
        ["f", "i", "ui"][self as usize]
    }
}

/// Writes the checks of a read or a write. A write, or a read without a sampler, has the sampler 0.
pub(super) fn access<'a>(
    image: ImageValue<'a>,
    class: ChannelClass,
    sampler: Num<'a>,
    at: &[Num<'a>],
) {
    let writer = sampler.writer;
    let name = format!("image.check.{}.{}", image.kind.name(), class.suffix());
    let mut args = image.values_and(&[sampler]);
    args.extend_from_slice(at);
    writer.call(&name, &args, |params| {
        // Only inlined code has the position of its call.
        writer.builder().function.inlining = Inlining::Always;
        let image = ImageValue::new(image.kind, params);
        let (&sampler, at) = params[VALUE_TYPES.len()..].split_first().expect("it was passed");
        check_class(image, class);
        check_coordinates(image, SamplerValue(sampler), at);
        []
    });
}

fn check_class(image: ImageValue<'_>, class: ChannelClass) {
    let fitting = ChannelType::ALL.iter().filter(|&&ty| ChannelClass::for_type(ty) == class);
    let mask = fitting.fold(0u32, |mask, &ty| mask | 1 << type_code(ty));
    let ty = image.format.channel_type();
    let is_wrong = ((ty.like(mask) >> ty) & 1).eq(0);
    let operands = [ty, ty.like(class as u32), ty.like(0)].map(|it| it.cast(CScalar::Ulong));
    fault_if(is_wrong, FaultKind::ImageFormat, operands);
}

fn check_coordinates<'a>(image: ImageValue<'a>, sampler: SamplerValue<'a>, at: &[Num<'a>]) {
    let zero = image.size[0].like(0);
    let pixel_of = |(&coordinate, size): (&Num<'a>, Num<'a>)| {
        if !coordinate.ty.is_float() {
            return coordinate;
        }
        let far_edge = size.cast(CScalar::Float);
        let point = sampler.in_pixels(coordinate, far_edge);
        point.unary(Unary::Floor).cast(CScalar::Int).replace_if(point.eq(far_edge), size - 1)
    };
    let mut pixel: Nums<'a> = at.iter().zip(image.size).map(pixel_of).collect();
    let is_sampled = sampler.0.ne(0);
    if let Some(layer) = pixel.last_mut()
        && image.kind.is_array()
    {
        // A sampler always clamps the layer.
        *layer = layer.replace_if(is_sampled, 0);
    }
    let is_outside = sampler.has_mode(AddressMode::None) & !image.holds(&pixel);
    pixel.resize(3, zero);
    let pair = |low: Num<'a>, high: Num<'a>| {
        low.bits().cast(CScalar::Ulong) | high.bits().cast(CScalar::Ulong) << 32
    };
    let [width, height, depth] = image.size;
    let operands = [pair(pixel[0], pixel[1]), pair(pixel[2], width), pair(height, depth)];
    fault_if(is_outside, FaultKind::OutsideImage, operands);
}

fn fault_if<'a>(condition: Num<'a>, kind: FaultKind, operands: [Num<'a>; 3]) {
    condition.if_true(|| condition.writer.effect(Op::Fault { kind, site: 0 }, &operands));
}
