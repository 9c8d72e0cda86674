//! The methods of integers, of `Ord`, and of `From` and `Into`.

use petrary_jit::ir::{Binary, Compare, Type, Unary, Value};

use super::context::Context;
use super::float_methods::{
    clamped, euclidean_quotient, euclidean_remainder, is_below_zero, magnitude, methods, power,
};
use super::operators::{convert, lt, negated, quotient, shift};
use super::value::{Scalar, Val, by_kind, is_signed};

pub trait OrdMethods: Scalar + Ord {
    methods! { cx;
        fn min(x, y: Self) -> Self = extreme::<Self>(cx, [Binary::And, Binary::UMin, Binary::SMin], x, y);
        fn max(x, y: Self) -> Self = extreme::<Self>(cx, [Binary::Or, Binary::UMax, Binary::SMax], x, y);
        fn clamp(x, low: Self, high: Self) -> Self = clamped::<Self>(cx, x, low, high);
    }
}

impl<T: Scalar + Ord> OrdMethods for T {}

/// The operations are for `bool`, unsigned and signed.
fn extreme<T: Scalar>(cx: &Context, ops: [Binary; 3], x: Value, y: Value) -> Value {
    cx.ir().binary(ops[usize::from(T::DEVICE_TYPE != Type::Bool) + usize::from(is_signed::<T>())], x, y)
}

pub trait IntMethods: Scalar + Ord {
    type DeviceUnsigned: Scalar;

    methods! { cx;
        fn wrapping_add(x, y: Self) -> Self = cx.ir().binary(Binary::Add, x, y);
        fn wrapping_sub(x, y: Self) -> Self = cx.ir().binary(Binary::Sub, x, y);
        fn wrapping_mul(x, y: Self) -> Self = cx.ir().binary(Binary::Mul, x, y);
        fn wrapping_neg(x) -> Self = negated(x, cx);
        fn wrapping_shl(x, count: u32) -> Self = shift::<Self>(Binary::Shl, Binary::Shl, x, count, cx);
        fn wrapping_shr(x, count: u32) -> Self = shift::<Self>(Binary::UShr, Binary::SShr, x, count, cx);
        fn saturating_add(x, y: Self) -> Self = saturating::<Self>(cx, Binary::Add, x, y);
        fn saturating_sub(x, y: Self) -> Self = saturating::<Self>(cx, Binary::Sub, x, y);
        fn saturating_mul(x, y: Self) -> Self = saturating_product::<Self>(cx, x, y);
        fn div_euclid(x, y: Self) -> Self = euclidean_quotient::<Self>(cx, x, y);
        fn midpoint(x, y: Self) -> Self = midpoint::<Self>(cx, x, y);
        fn rem_euclid(x, y: Self) -> Self = euclidean_remainder::<Self>(cx, x, y);
        fn pow(x, exponent: u32) -> Self = power::<Self>(cx, x, exponent);
        fn wrapping_pow(x, exponent: u32) -> Self = power::<Self>(cx, x, exponent);
        fn swap_bytes(x) -> Self = reversed::<Self>(cx, x, 8);
        fn reverse_bits(x) -> Self = reversed::<Self>(cx, x, 1);
        fn count_zeros(x) -> u32 = count(cx, Unary::CountOnes, inverted(cx, x));
        fn leading_ones(x) -> u32 = count(cx, Unary::LeadingZeros, inverted(cx, x));
        fn trailing_ones(x) -> u32 = count(cx, Unary::TrailingZeros, inverted(cx, x));
        fn count_ones(x) -> u32 = count(cx, Unary::CountOnes, x);
        fn leading_zeros(x) -> u32 = count(cx, Unary::LeadingZeros, x);
        fn trailing_zeros(x) -> u32 = count(cx, Unary::TrailingZeros, x);
        fn rotate_left(x, count: u32) -> Self = rotated::<Self>(cx, x, count, negated(count, cx));
        fn rotate_right(x, count: u32) -> Self = rotated::<Self>(cx, x, negated(count, cx), count);
        fn abs_diff(x, y: Self) -> Self::DeviceUnsigned = {
            let [low, high] = [Self::min_on_device, Self::max_on_device].map(|pick| pick(cx, Val::new(x), Val::new(y)));
            cx.ir().binary(Binary::Sub, high.value, low.value)
        };
    }
}

#[allow(clippy::wrong_self_convention, reason = "the names are the standard library's")]
pub trait SignedMethods: IntMethods {
    methods! { cx;
        fn abs(x) -> Self = magnitude::<Self>(cx, x);
        fn wrapping_abs(x) -> Self = magnitude::<Self>(cx, x);
        fn unsigned_abs(x) -> Self::DeviceUnsigned = magnitude::<Self>(cx, x);
        fn is_negative(x) -> bool = is_below_zero::<Self>(cx, x);
        fn is_positive(x) -> bool = {
            let zero = cx.ir().int(Self::DEVICE_TYPE, 0);
            cx.ir().compare(Compare::SLt, zero, x)
        };
        fn signum(x) -> Self = {
            let at_most_one = cx.ir().binary_imm(Binary::SMin, x, 1);
            cx.ir().binary_imm(Binary::SMax, at_most_one, u64::MAX)
        };
    }
}

#[allow(clippy::wrong_self_convention, reason = "the names are the standard library's")]
pub trait UnsignedMethods: IntMethods {
    methods! { cx;
        fn div_ceil(x, y: Self) -> Self = rounded_up::<Self>(cx, x, y);
        fn next_multiple_of(x, y: Self) -> Self = {
            let times = rounded_up::<Self>(cx, x, y);
            cx.ir().binary(Binary::Mul, times, y)
        };
        fn is_multiple_of(x, y: Self) -> bool = {
            let mut ir = cx.ir();
            let (is_zero, rest) = (ir.compare_imm(Compare::Eq, y, 0), ir.binary(Binary::URem, x, y));
            let rest = ir.select(is_zero, x, rest);
            ir.compare_imm(Compare::Eq, rest, 0)
        };
        fn is_power_of_two(x) -> bool = {
            let ones = count(cx, Unary::CountOnes, x);
            cx.ir().compare_imm(Compare::Eq, ones, 1)
        };
        fn next_power_of_two(x) -> Self = {
            let mut ir = cx.ir();
            let (is_small, below) = (ir.compare_imm(Compare::ULe, x, 1), ir.binary_imm(Binary::Sub, x, 1));
            let (ones, zeros) = (ir.int(Self::DEVICE_TYPE, -1), ir.unary(Unary::LeadingZeros, below));
            let filled = ir.binary(Binary::UShr, ones, zeros);
            let (one, next) = (ir.int(Self::DEVICE_TYPE, 1), ir.binary_imm(Binary::Add, filled, 1));
            ir.select(is_small, one, next)
        };
    }
}

macro_rules! integers {
    ($($signed:ty, $unsigned:ty;)*) => {$(
        impl IntMethods for $signed {
            type DeviceUnsigned = $unsigned;
        }

        impl IntMethods for $unsigned {
            type DeviceUnsigned = Self;
        }

        impl SignedMethods for $signed {}

        impl UnsignedMethods for $unsigned {}
    )*};
}
integers!(i8, u8; i16, u16; i32, u32; i64, u64; isize, usize;);

fn count(cx: &Context, op: Unary, x: Value) -> Value {
    let count = cx.ir().unary(op, x);
    cx.ir().resize(count, Type::I32, false)
}

fn rotated<T: Scalar>(cx: &Context, x: Value, left: Value, right: Value) -> Value {
    let [high, low] = [(Binary::Shl, left), (Binary::UShr, right)].map(|(op, count)| shift::<T>(op, op, x, count, cx));
    cx.ir().binary(Binary::Or, high, low)
}

fn saturating<T: Scalar + Ord>(cx: &Context, op: Binary, x: Value, y: Value) -> Value {
    let (ty, zero) = (T::DEVICE_TYPE, cx.ir().constant(T::DEVICE_TYPE, 0));
    let wrapped = cx.ir().binary(op, x, y);
    let below = |a, b| lt::<T>(Val::new(a), Val::new(b), cx).value;
    // It has wrapped if it went the other way from where `y` points.
    let (goes_down, went_down) =
        if op == Binary::Add { (below(y, zero), below(wrapped, x)) } else { (below(zero, y), below(wrapped, x)) };
    let mut ir = cx.ir();
    let highest = if is_signed::<T>() { ty.mask() >> 1 } else { ty.mask() };
    let (lowest, highest) = (ir.constant(ty, !highest), ir.constant(ty, highest));
    let (has_wrapped, limit) = (ir.binary(Binary::Xor, goes_down, went_down), ir.select(goes_down, lowest, highest));
    ir.select(has_wrapped, limit, wrapped)
}

fn saturating_product<T: Scalar>(cx: &Context, x: Value, y: Value) -> Value {
    let (mut ir, ty) = (cx.ir(), T::DEVICE_TYPE);
    let low = ir.binary(Binary::Mul, x, y);
    let (high, fitting, limit) = if is_signed::<T>() {
        let high = ir.binary(Binary::SMulHigh, x, y);
        let [low_sign, sign] = [low, high].map(|half| ir.binary_imm(Binary::SShr, half, u64::from(ty.bits() - 1)));
        (high, low_sign, ir.binary_imm(Binary::Xor, sign, ty.mask() >> 1))
    } else {
        (ir.binary(Binary::UMulHigh, x, y), ir.int(ty, 0), ir.int(ty, -1))
    };
    let fits = ir.compare(Compare::Eq, high, fitting);
    ir.select(fits, low, limit)
}

/// Rounds towards zero, and never overflows.
fn midpoint<T: Scalar + Ord>(cx: &Context, x: Value, y: Value) -> Value {
    let (common, different) = [Binary::And, Binary::Xor].map(|op| cx.ir().binary(op, x, y)).into();
    let half = cx.ir().binary_imm(by_kind::<T, _>(Binary::UShr, Binary::SShr, Binary::SShr), different, 1);
    let floor = cx.ir().binary(Binary::Add, common, half);
    let is_negative = is_below_zero::<T>(cx, floor);
    let mut ir = cx.ir();
    let one_if_negative = ir.resize(is_negative, T::DEVICE_TYPE, false);
    let lost = ir.binary(Binary::And, one_if_negative, different);
    ir.binary(Binary::Add, floor, lost)
}

/// The quotient of unsigned integers.
fn rounded_up<T: Scalar>(cx: &Context, x: Value, y: Value) -> Value {
    let floor = quotient::<T>(Val::new(x), Val::new(y), cx);
    let mut ir = cx.ir();
    let covered = ir.binary(Binary::Mul, floor, y);
    let has_rest = ir.compare(Compare::Ne, covered, x);
    let one_more = ir.resize(has_rest, T::DEVICE_TYPE, false);
    ir.binary(Binary::Add, floor, one_more)
}

fn inverted(cx: &Context, x: Value) -> Value {
    cx.ir().unary(Unary::Not, x)
}

/// With its pieces of so many bits in the opposite order: neighbours change places, then pairs of them, and so on.
fn reversed<T: Scalar>(cx: &Context, x: Value, piece: u32) -> Value {
    let (mut ir, ty) = (cx.ir(), T::DEVICE_TYPE);
    (piece.ilog2()..ty.bits().ilog2()).map(|level| 1 << level).fold(x, |x, width: u64| {
        let lower_pieces = ty.mask() / ((1 << width) + 1);
        let (low, down) = (ir.binary_imm(Binary::And, x, lower_pieces), ir.binary_imm(Binary::UShr, x, width));
        let (up, high) = (ir.binary_imm(Binary::Shl, low, width), ir.binary_imm(Binary::And, down, lower_pieces));
        ir.binary(Binary::Or, up, high)
    })
}

/// Between scalars, `From` is there only where it is a cast that loses nothing.
pub trait Conversions: Scalar {
    fn from_on_device<U: Scalar + Into<Self>>(cx: &Context, x: Val<U>) -> Val<Self> {
        convert(x, cx)
    }

    fn into_method_on_device<U: Scalar>(self, cx: &Context, x: Val<Self>) -> Val<U>
    where
        Self: Into<U>,
    {
        convert(x, cx)
    }
}

impl<T: Scalar> Conversions for T {}
