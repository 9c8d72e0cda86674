//! The methods of integers, of `Ord`, and of `From` and `Into`.

use petrary_jit::ir::{Binary, Compare, Type, Unary, Value};

use super::context::Context;
use super::float_methods::{clamped, euclidean_remainder, magnitude, methods};
use super::operators::{convert, lt, negated, shift};
use super::value::{Scalar, Val, is_signed};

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
        fn abs(x) -> Self = magnitude::<Self>(cx, x);
        fn unsigned_abs(x) -> Self::DeviceUnsigned = magnitude::<Self>(cx, x);
        fn rem_euclid(x, y: Self) -> Self = euclidean_remainder::<Self>(cx, x, y);
        fn pow(x, exponent: u32) -> Self = power(cx, x, exponent);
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

macro_rules! integers {
    ($($signed:ty, $unsigned:ty;)*) => {$(
        impl IntMethods for $signed {
            type DeviceUnsigned = $unsigned;
        }

        impl IntMethods for $unsigned {
            type DeviceUnsigned = Self;
        }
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

/// By squaring; in a row if the exponent is a constant.
fn power(cx: &Context, x: Value, exponent: Value) -> Value {
    let mut ir = cx.ir();
    let ty = ir.ty(x);
    let one = ir.int(ty, 1);
    if let Some(exponent) = ir.function.as_constant(exponent) {
        return (0..u64::BITS - exponent.leading_zeros()).rev().fold(one, |result, bit| {
            let square = ir.binary(Binary::Mul, result, result);
            if exponent >> bit & 1 == 1 { ir.binary(Binary::Mul, square, x) } else { square }
        });
    }
    let (label, state) = ir.begin_loop(&[one, x, exponent]);
    let (result, base, exponent) = (state[0], state[1], state[2]);
    let is_done = ir.compare_imm(Compare::Eq, exponent, 0);
    ir.begin_if(is_done);
    ir.break_to(label, &[result]);
    ir.end(&[]);
    let bit = ir.binary_imm(Binary::And, exponent, 1);
    let (is_odd, product) = (ir.compare_imm(Compare::Ne, bit, 0), ir.binary(Binary::Mul, result, base));
    let next = [
        ir.select(is_odd, product, result),
        ir.binary(Binary::Mul, base, base),
        ir.binary_imm(Binary::UShr, exponent, 1),
    ];
    ir.end_loop(&next)[0]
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
