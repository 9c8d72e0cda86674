//! The types that device code can hold.

pub(crate) mod enums;
pub(crate) mod layout;
mod numbers;

use std::any::TypeId;
use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

use smallvec::SmallVec;

pub use self::numbers::{Scalar, SingleScalar, Word};
use crate::context::StagingContext;
use crate::types::layout::TypeLayout;
use crate::values::place::RawPlace;
use crate::values::raw::RawValue;
use crate::values::std_traits::{CopyingClone, by_parts, default_by_parts};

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
         `Result`, closures, references, and types that have `#[derive(Plain)]` or `#[device]`; a \
         type parameter needs the bound `petrary::Data`"
)]
pub trait DeviceType {
    /// Whether a captured value is compiled in, as if it were a `Constant`.
    const DEVICE_COMPILES_IN: bool = false;

    fn device_layout() -> TypeLayout;

    /// Returns the layout of `&Self`.
    fn device_reference_layout() -> TypeLayout {
        TypeLayout::reference::<&Self>(Self::device_layout, false)
    }

    /// Appends the bits of the value's scalars. A reference has none to give, and appends nothing.
    fn device_write(&self, _to: &mut ScalarBits) {}

    /// If a function type is that of the type's constructor, returns the index of its variant. A
    /// struct counts as one variant.
    fn device_constructor_index(_callee: TypeId) -> Option<usize> {
        None
    }

    /// Returns the read-only place of this value as a constant.
    fn device_constant(&self, cx: &StagingContext) -> RawPlace {
        let mut scalars = ScalarBits::new();
        self.device_write(&mut scalars);
        constant_place(cx, Self::device_layout(), &scalars)
    }
}

fn constant_place(cx: &StagingContext, layout: TypeLayout, scalars: &[u64]) -> RawPlace {
    let count = layout.scalar_count() as usize;
    if scalars.len() != count {
        cx.report_error("a device cannot take a constant that has a reference within it");
        return RawPlace::constant(cx, layout, &vec![0; count]);
    }
    RawPlace::constant(cx, layout, scalars)
}

// The reference for users is on the re-export, `petrary::Data`.
#[diagnostic::on_unimplemented(
    message = "a device cannot take a `{Self}` from the host",
    note = "it takes numbers, `bool`, tuples, arrays, `Option`, `Result`, and types that have \
         `#[derive(Plain)]` or `#[device]`; a type parameter needs the bound `petrary::Data`"
)]
pub trait Data: DeviceType + Sized + 'static {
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

impl<T: DeviceType> DeviceType for [T] {
    fn device_layout() -> TypeLayout {
        TypeLayout::slice::<Self>(T::device_layout())
    }

    fn device_constant(&self, cx: &StagingContext) -> RawPlace {
        let mut scalars = ScalarBits::new();
        for element in self {
            element.device_write(&mut scalars);
        }
        let array = TypeLayout::array::<()>(T::device_layout(), self.len() as u64);
        constant_place(cx, array, &scalars).unsize(cx, Self::device_layout())
    }
}

impl<T: DeviceType + ?Sized> DeviceType for &T {
    fn device_layout() -> TypeLayout {
        T::device_reference_layout()
    }

    fn device_constant(&self, cx: &StagingContext) -> RawPlace {
        let values = T::device_constant(self, cx).borrow(cx, false);
        RawPlace::temporary(cx, RawValue { layout: Self::device_layout(), values })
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

    fn device_write(&self, to: &mut ScalarBits) {
        for element in self {
            element.device_write(to);
        }
    }
}

impl<T: Data, const N: usize> Data for [T; N] {
    fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
        std::array::from_fn(|_| T::device_read(from))
    }
}

/// The errors of conversions, which hold nothing that device code can see.
macro_rules! empty_types {
    ($($ty:ty),*) => {$(
        impl DeviceType for $ty {
            fn device_layout() -> TypeLayout {
                TypeLayout::record::<Self>([])
            }
        }
    )*};
}
empty_types!(std::convert::Infallible, std::num::TryFromIntError, std::array::TryFromSliceError);

macro_rules! tuples {
    ($(($($part:ident $index:tt)*))*) => {$(
        #[allow(unused_variables, reason = "for the empty tuple")]
        impl<$($part: DeviceType),*> DeviceType for ($($part,)*) {
            fn device_layout() -> TypeLayout {
                TypeLayout::record::<Self>([$((stringify!($index), $part::device_layout())),*])
            }

            fn device_write(&self, to: &mut ScalarBits) {
                $(self.$index.device_write(to);)*
            }
        }

        #[allow(unused_variables, clippy::unused_unit, reason = "for the empty tuple")]
        impl<$($part: Data),*> Data for ($($part,)*) {
            fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
                ($($part::device_read(from),)*)
            }
        }

        by_parts!([$($part)*] ($($part,)*), [[$($part)*]]);
        default_by_parts!([$($part)*] ($($part,)*));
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

/// Expands to the type of a range's ends, or to `()` if it has none.
macro_rules! range_item {
    () => {
        ()
    };
    ($ty:ty) => {
        $ty
    };
}

macro_rules! range_types {
    ($([$($param:ident)?] $ty:ty = [$($end:ident)*], $includes_end:literal;)*) => {$(
        impl<$($param: DeviceType)?> DeviceType for $ty {
            fn device_layout() -> TypeLayout {
                TypeLayout::record::<Self>([$((stringify!($end), T::device_layout())),*])
            }

            fn device_write(&self, _to: &mut ScalarBits) {
                for bound in [self.start_bound(), self.end_bound()] {
                    let bound: Bound<&range_item!($($param)?)> = bound;
                    if let Bound::Included(end) | Bound::Excluded(end) = bound {
                        end.device_write(_to);
                    }
                }
            }
        }

        impl<$($param: CopyingClone)?> CopyingClone for $ty {}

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
