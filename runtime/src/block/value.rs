//! What stands for a value while a block is being written.

use std::marker::PhantomData;

use petrary_jit::ir::{Builder, Number, Type, Value, Values};

use super::context::Context;

mod sealed {
    pub trait Sealed {}
}

/// A type that blocks compute with: an integer of up to 64 bits, a float or `bool`.
///
/// `#[device]` demands it of the types in a function's signature by itself. Name it as a bound where a type parameter is
/// used only in the body, or in a block.
#[diagnostic::on_unimplemented(
    message = "a device cannot compute with `{Self}`",
    note = "devices have integers of up to 64 bits, floats and `bool`; a type parameter needs the bound `petrary::Scalar`"
)]
pub trait Scalar: Copy + 'static + sealed::Sealed {
    #[doc(hidden)]
    const DEVICE_TYPE: Type;
    /// How it is passed.
    #[doc(hidden)]
    const DEVICE_NUMBER: Number;
    #[doc(hidden)]
    const DEVICE_WITNESS: Self;

    #[doc(hidden)]
    fn device_bits(self) -> u64;
}

macro_rules! scalars {
    ($($ty:ty = $number:ident as $device:ident, $zero:literal, |$value:ident| $bits:expr;)*) => {$(
        impl sealed::Sealed for $ty {}

        impl Scalar for $ty {
            const DEVICE_TYPE: Type = Type::$device;
            const DEVICE_NUMBER: Number = Number::$number;
            const DEVICE_WITNESS: Self = $zero;

            fn device_bits(self) -> u64 {
                let $value = self;
                $bits
            }
        }
    )*};
}
scalars! {
    bool = U8 as Bool, false, |value| value.into();
    i8 = I8 as I8, 0, |value| value as u64;
    u8 = U8 as I8, 0, |value| value.into();
    i16 = I16 as I16, 0, |value| value as u64;
    u16 = U16 as I16, 0, |value| value.into();
    i32 = I32 as I32, 0, |value| value as u64;
    u32 = U32 as I32, 0, |value| value.into();
    i64 = I64 as I64, 0, |value| value as u64;
    u64 = U64 as I64, 0, |value| value;
    isize = I64 as I64, 0, |value| value as u64;
    usize = U64 as I64, 0, |value| value as u64;
    f32 = F32 as F32, 0.0, |value| value.to_bits().into();
    f64 = F64 as F64, 0.0, |value| value.to_bits();
}

pub(super) fn is_signed<T: Scalar>() -> bool {
    matches!(T::DEVICE_NUMBER, Number::I8 | Number::I16 | Number::I32 | Number::I64)
}

/// The choice for an unsigned integer or `bool`, for a signed integer, or for a float.
pub(super) fn by_kind<T: Scalar, Choice>(unsigned: Choice, signed: Choice, float: Choice) -> Choice {
    match (T::DEVICE_TYPE.is_float(), is_signed::<T>()) {
        (true, _) => float,
        (_, true) => signed,
        _ => unsigned,
    }
}

/// A `T` on the device. A shared reference to one is the same.
pub struct Val<T> {
    pub(super) value: Value,
    ty: PhantomData<T>,
}

impl<T> Clone for Val<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Val<T> {}

impl<T> Val<T> {
    pub(super) fn new(value: Value) -> Self {
        Self { value, ty: PhantomData }
    }

    /// Some `T`, on which rustc looks up a method as it would on the host.
    pub fn witness(self) -> T
    where
        T: Scalar,
    {
        T::DEVICE_WITNESS
    }
}

pub fn literal<T: Scalar>(cx: &Context, value: T) -> Val<T> {
    Val::new(cx.ir().constant(T::DEVICE_TYPE, value.device_bits()))
}

/// Anything that an expression gives: a fixed list of IR values.
#[diagnostic::on_unimplemented(
    message = "a device cannot keep this in a variable, pass it on or choose it",
    note = "it can do so with numbers, `bool`, slices, and tuples of up to eight of them"
)]
pub trait Staged: Copy {
    fn types() -> Vec<Type>;
    fn values(self) -> Values;
    fn from_values(values: &mut impl Iterator<Item = Value>) -> Self;

    /// For code that never runs.
    fn zeros(ir: &mut Builder) -> Self {
        Self::from_values(&mut Self::types().into_iter().map(|ty| ir.constant(ty, 0)))
    }
}

impl<T: Scalar> Staged for Val<T> {
    fn types() -> Vec<Type> {
        vec![T::DEVICE_TYPE]
    }

    fn values(self) -> Values {
        Values::from_slice(&[self.value])
    }

    fn from_values(values: &mut impl Iterator<Item = Value>) -> Self {
        Self::new(values.next().expect("there is a value for each type"))
    }
}

/// The coercions that Rust makes of an argument.
#[diagnostic::on_unimplemented(
    message = "mismatched types: expected `{To}`, found `{Self}`",
    note = "`Val<T>` stands for `T`, `Slice<T>` for `&[T]`, and `SliceMut<T>` for `&mut [T]`; pass a buffer as `&x` or `&mut x`"
)]
pub trait Coerce<To> {
    fn coerce(self) -> To;
}

impl<T> Coerce<Val<T>> for Val<T> {
    fn coerce(self) -> Self {
        self
    }
}

pub fn coerce<To>(value: impl Coerce<To>) -> To {
    value.coerce()
}

/// Calls a macro with the parts of each tuple that device code has, but the empty one.
macro_rules! for_tuples {
    ($call:ident) => {
        $call! {
            (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
            (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
        }
    };
}
pub(super) use for_tuples;

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit, reason = "for the empty tuple")]
        impl<$($part: Staged),*> Staged for ($($part,)*) {
            fn types() -> Vec<Type> {
                [Vec::new(), $($part::types()),*].concat()
            }

            fn values(self) -> Values {
                [Values::new(), $(self.$index.values()),*].into_iter().flatten().collect()
            }

            fn from_values(values: &mut impl Iterator<Item = Value>) -> Self {
                ($($part::from_values(values),)*)
            }
        }

        impl<$($part),*> Coerce<Self> for ($($part,)*) {
            fn coerce(self) -> Self {
                self
            }
        }
    )*};
}
tuples! { () }
for_tuples!(tuples);
