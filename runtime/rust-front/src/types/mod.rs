//! The types that device code can hold.

pub(crate) mod layout;
mod numbers;

use std::num::FpCategory;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use petrary_jit::ir::Number;
use smallvec::SmallVec;

pub use self::numbers::{Scalar, SingleScalar, Word};
use crate::types::layout::TypeLayout;
use crate::values::operators::StructuralEq;

mod sealed {
    pub trait Sealed {}
}

/// The bits of each scalar in a value, in the order of `TypeLayout::scalars`.
pub type ScalarBits = SmallVec<[u64; 4]>;

/// A type that device code can hold: [`Data`], and also references, ranges and iterators.
#[diagnostic::on_unimplemented(
    message = "a device cannot hold a `{Self}`",
    label = "this needs the host",
    note = "it has no heap, text or `dyn`. It holds numbers, `bool`, tuples, arrays, `Option`, \
         references, and types that have `#[derive(Plain)]` or `#[device]`; a type parameter \
         needs the bound `petrary::Data`"
)]
pub trait DeviceType {
    fn device_layout() -> TypeLayout;

    /// Returns the layout of `&Self`.
    fn device_reference_layout() -> TypeLayout {
        TypeLayout::reference::<&Self>(Self::device_layout, false)
    }
}

// The reference for users is on the re-export, `petrary::Data`.
#[diagnostic::on_unimplemented(
    message = "a device cannot take a `{Self}` from the host",
    note = "it takes numbers, `bool`, tuples, arrays, `Option`, and types that have \
         `#[derive(Plain)]` or `#[device]`; a type parameter needs the bound `petrary::Data`"
)]
pub trait Data: DeviceType + Sized + 'static {
    /// Appends the bits of the value's scalars.
    #[doc(hidden)]
    fn device_write(&self, to: &mut ScalarBits);
    /// Rebuilds a value from the bits of its scalars. Any bits give some valid value.
    #[doc(hidden)]
    fn device_read(from: &mut dyn FnMut() -> u64) -> Self;
}

/// A work-item's index, or the size of a range: `usize`, or an array or tuple of two or three.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no index; that is a `usize`, or an array or tuple of two or three"
)]
pub trait Index: Data + Copy + sealed::Sealed {
    #[doc(hidden)]
    const DIMENSIONS: usize;
}

impl Index for usize {
    const DIMENSIONS: usize = 1;
}

macro_rules! indices {
    ($($ty:ty = $dimensions:literal),*) => {$(
        impl sealed::Sealed for $ty {}

        impl Index for $ty {
            const DIMENSIONS: usize = $dimensions;
        }
    )*};
}
indices!(
    [usize; 1] = 1,
    [usize; 2] = 2,
    [usize; 3] = 3,
    (usize, usize) = 2,
    (usize, usize, usize) = 3
);

/// The results of `classify`.
const CATEGORIES: [FpCategory; 5] = {
    use FpCategory::*;
    [Nan, Infinite, Zero, Subnormal, Normal]
};

impl DeviceType for FpCategory {
    fn device_layout() -> TypeLayout {
        TypeLayout::enumeration::<Self>(Number::I32)
    }
}

impl Data for FpCategory {
    fn device_write(&self, to: &mut ScalarBits) {
        to.push(*self as u64);
    }

    fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
        let bits = from();
        CATEGORIES.into_iter().find(|&category| category as u64 == bits).unwrap_or(Self::Nan)
    }
}

impl StructuralEq for FpCategory {}

impl<T: DeviceType> DeviceType for [T] {
    fn device_layout() -> TypeLayout {
        TypeLayout::slice::<Self>(T::device_layout())
    }
}

impl<T: DeviceType + ?Sized> DeviceType for &T {
    fn device_layout() -> TypeLayout {
        T::device_reference_layout()
    }
}

impl<T: DeviceType + ?Sized> DeviceType for &mut T {
    fn device_layout() -> TypeLayout {
        TypeLayout::reference::<Self>(T::device_layout, true)
    }
}

impl<T: DeviceType, const N: usize> DeviceType for [T; N] {
    fn device_layout() -> TypeLayout {
        TypeLayout::array::<Self>(T::device_layout(), N as u64)
    }
}

impl<T: Data, const N: usize> Data for [T; N] {
    fn device_write(&self, to: &mut ScalarBits) {
        for element in self {
            element.device_write(to);
        }
    }

    fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
        std::array::from_fn(|_| T::device_read(from))
    }
}

/// `None` has zeros as its payload, so that it can be compared, and any reference in it is invalid.
impl<T: DeviceType> DeviceType for Option<T> {
    fn device_layout() -> TypeLayout {
        TypeLayout::record::<Self>([(IS_SOME, bool::device_layout()), (SOME, T::device_layout())])
    }
}

/// The names of the two fields of an `Option`. No field of a struct can have them.
pub const IS_SOME: &str = "is some";
pub const SOME: &str = "some value";

impl<T: Data> Data for Option<T> {
    fn device_write(&self, to: &mut ScalarBits) {
        to.push(self.is_some().into());
        match self {
            Some(value) => value.device_write(to),
            None => to.extend((0..T::device_layout().scalar_count()).map(|_| 0)),
        }
    }

    fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
        let is_some = from() != 0;
        // The payload is there even for `None`.
        let payload = T::device_read(from);
        is_some.then_some(payload)
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt)*))*) => {$(
        impl<$($part: DeviceType),*> DeviceType for ($($part,)*) {
            fn device_layout() -> TypeLayout {
                TypeLayout::record::<Self>([$((stringify!($index), $part::device_layout())),*])
            }
        }

        #[allow(unused_variables, clippy::unused_unit, reason = "for the empty tuple")]
        impl<$($part: Data),*> Data for ($($part,)*) {
            fn device_write(&self, to: &mut ScalarBits) {
                $(self.$index.device_write(to);)*
            }

            fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
                ($($part::device_read(from),)*)
            }
        }

        impl<$($part: StructuralEq),*> StructuralEq for ($($part,)*) {}
    )*};
}
tuples! {
    ()
    (A 0)
    (A 0 B 1)
    (A 0 B 1 C 2)
    (A 0 B 1 C 2 D 3)
    (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11)
}

/// One of Rust's range types. Its layout has the fields `start` and `end`, where the type has them.
pub trait RangeType: DeviceType {
    const INCLUDES_END: bool;
}

macro_rules! range_types {
    ($([$($param:ident)?] $ty:ty = [$($end:ident)*], $includes_end:literal;)*) => {$(
        impl<$($param: DeviceType)?> DeviceType for $ty {
            fn device_layout() -> TypeLayout {
                TypeLayout::record::<Self>([$((stringify!($end), T::device_layout())),*])
            }
        }

        impl<$($param: DeviceType)?> RangeType for $ty {
            const INCLUDES_END: bool = $includes_end;
        }
    )*};
}
range_types! {
    [T] Range<T> = [start end], false;
    [T] RangeInclusive<T> = [start end], true;
    [T] RangeFrom<T> = [start], false;
    [T] RangeTo<T> = [end], false;
    [T] RangeToInclusive<T> = [end], true;
    [] RangeFull = [], false;
}
