//! The number types and `bool`, with the traits that group them.

use std::ops::{Add, Sub};

use half::{bf16, f16};
use petrary_jit::ir::{Number, Type, int128};

use super::layout::TypeLayout;
use super::{Data, DeviceType, ScalarBits, sealed};
use crate::values::operand::OperandType;
use crate::values::operators::{NumericOperand, Operator, op};
use crate::values::std_traits::{CopyingClone, default_of_zeros, like_a_number};

/// An integer, a float or `bool`. As a bound, it gives device code the operators, comparisons and
/// conversions of a type parameter.
#[diagnostic::on_unimplemented(
    message = "a device cannot compute with `{Self}`",
    note = "devices have integers, floats and `bool`; a type parameter needs the bound \
         `petrary::Scalar`"
)]
pub trait Scalar:
    Copy
    + Data
    + NumericOperand
    + CopyingClone
    + Operator<op::Default, ()>
    + Operator<op::PartialOrd, ()>
    + Operator<op::Ord, ()>
    + sealed::Sealed
{
    #[doc(hidden)]
    const DEVICE_OPERAND: OperandType;
    #[doc(hidden)]
    const DEVICE_SIGNED: bool;

    #[doc(hidden)]
    fn device_bits(self) -> u128;
}

/// A scalar that is one IR value, as all but the 128-bit integers are.
pub trait SingleScalar: Scalar {
    #[doc(hidden)]
    const DEVICE_TYPE: Type;
}

// The reference for users is on the re-export, `petrary::Word`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a float nor an integer of 32 or 64 bits, which this needs"
)]
pub trait Word: SingleScalar + Default + PartialOrd {
    /// Adds or subtracts on the host. Integers wrap.
    #[doc(hidden)]
    fn host_add(self, other: Self, subtracts: bool) -> Self;
    /// Returns the minimum or the maximum, on the host.
    #[doc(hidden)]
    fn host_extreme(self, other: Self, takes_maximum: bool) -> Self;
}

/// Implements the traits that are the same for all scalars.
macro_rules! common_traits {
    ($ty:ty) => {
        impl sealed::Sealed for $ty {}

        impl NumericOperand for $ty {}

        like_a_number!($ty);
        default_of_zeros!([] $ty);
    };
}

macro_rules! single_scalars {
    ($(
        $ty:ty = $number:ident as $device:ident, |$value:ident| $to_bits:expr, $from_bits:expr;
    )*) => {$(
        common_traits!($ty);

        impl DeviceType for $ty {
            fn device_layout() -> TypeLayout {
                TypeLayout::number::<Self>(Type::$device, Number::$number)
            }

            fn device_write(&self, to: &mut ScalarBits) {
                to.push(self.device_bits() as u64);
            }
        }

        impl Data for $ty {
            fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
                let $value = from();
                $from_bits
            }
        }

        impl Scalar for $ty {
            const DEVICE_OPERAND: OperandType = OperandType::Single(Type::$device);
            const DEVICE_SIGNED: bool = matches!(
                Number::$number, Number::I8 | Number::I16 | Number::I32 | Number::I64
            );

            fn device_bits(self) -> u128 {
                let $value = self;
                $to_bits as u128
            }
        }

        impl SingleScalar for $ty {
            const DEVICE_TYPE: Type = Type::$device;
        }
    )*};
}
single_scalars! {
    bool = U8 as Bool, |value| value, value != 0;
    i8 = I8 as I8, |value| value, value as _;
    u8 = U8 as I8, |value| value, value as _;
    i16 = I16 as I16, |value| value, value as _;
    u16 = U16 as I16, |value| value, value as _;
    i32 = I32 as I32, |value| value, value as _;
    u32 = U32 as I32, |value| value, value as _;
    i64 = I64 as I64, |value| value, value as _;
    u64 = U64 as I64, |value| value, value;
    isize = I64 as I64, |value| value, value as _;
    usize = U64 as I64, |value| value, value as _;
    f16 = F16 as F16, |value| value.to_bits(), f16::from_bits(value as u16);
    bf16 = BF16 as BF16, |value| value.to_bits(), bf16::from_bits(value as u16);
    f32 = F32 as F32, |value| value.to_bits(), f32::from_bits(value as u32);
    f64 = F64 as F64, |value| value.to_bits(), f64::from_bits(value);
}

macro_rules! wide_integers {
    ($($ty:ty),*) => {$(
        common_traits!($ty);

        impl DeviceType for $ty {
            fn device_layout() -> TypeLayout {
                TypeLayout::int128::<Self>(Self::DEVICE_SIGNED)
            }

            fn device_write(&self, to: &mut ScalarBits) {
                to.extend(int128::split(self.device_bits()));
            }
        }

        impl Data for $ty {
            fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
                int128::join([from(), from()]) as Self
            }
        }

        impl Scalar for $ty {
            const DEVICE_OPERAND: OperandType = OperandType::Int128;
            const DEVICE_SIGNED: bool = Self::MIN != 0;

            fn device_bits(self) -> u128 {
                self as u128
            }
        }
    )*};
}
wide_integers!(i128, u128);

macro_rules! words {
    ($($ty:ty),*; $add:ident, $sub:ident) => {$(
        impl Word for $ty {
            fn host_add(self, other: Self, subtracts: bool) -> Self {
                if subtracts { self.$sub(other) } else { self.$add(other) }
            }

            fn host_extreme(self, other: Self, takes_maximum: bool) -> Self {
                if takes_maximum { self.max(other) } else { self.min(other) }
            }
        }
    )*};
}
words!(i32, u32, i64, u64, isize, usize; wrapping_add, wrapping_sub);
words!(f16, bf16, f32, f64; add, sub);
