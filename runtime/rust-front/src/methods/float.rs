//! The methods of all floats, and those of `f32` and `f64` alone.

use std::num::FpCategory;
use std::ops::Range;

use petrary_jit::ir::{Binary, Compare, Op, Type, Unary, Value};

use super::number::{
    clamp_value, euclidean_quotient, euclidean_remainder, from_bytes, is_below_zero, magnitude,
    one, power, reverse_units, to_bytes,
};
use super::number_methods;
use crate::context::StagingContext;
use crate::types::SingleScalar;

/// A float type, with the types of its bits and its bytes.
pub trait Float: SingleScalar {
    type DeviceBits: SingleScalar;
    type DeviceBytes;
}

/// One of Rust's own float types, which have its maths functions.
pub trait PrimitiveFloat: Float {
    const DEVICE_DEGREES_PER_RADIAN: f64;
    const DEVICE_RADIANS_PER_DEGREE: f64;
}

macro_rules! primitive_floats {
    ($($ty:ty: $bits:ty),*) => {$(
        impl Float for $ty {
            type DeviceBits = $bits;
            type DeviceBytes = [u8; size_of::<$ty>()];
        }

        impl PrimitiveFloat for $ty {
            const DEVICE_DEGREES_PER_RADIAN: f64 = Self::to_degrees(1.0) as f64;
            const DEVICE_RADIANS_PER_DEGREE: f64 = Self::to_radians(1.0) as f64;
        }
    )*};
}
primitive_floats!(f32: u32, f64: u64);

number_methods! { FloatMethods for [Float], number: T, as scalar; cx;
    fn to_bits(x: T) -> T::DeviceBits = bits(cx, x);
    fn copysign(x: T, sign: T) -> T = with_sign(cx, x, sign);
    fn is_nan(x: T) -> bool = cx.ir().compare(Compare::FNe, x, x);
    fn is_finite(x: T) -> bool = compare_with_infinity(cx, Compare::ULt, x);
    fn is_infinite(x: T) -> bool = compare_with_infinity(cx, Compare::Eq, x);
    fn is_sign_negative(x: T) -> bool = is_negative(cx, x);
    fn is_sign_positive(x: T) -> bool = {
        let opposite = is_negative(cx, x);
        cx.ir().unary(Unary::Not, opposite)
    };
    fn signum(x: T) -> T = {
        let one = cx.ir().float(T::DEVICE_TYPE, 1.0);
        let sign = with_sign(cx, one, x);
        let is_nan = cx.ir().compare(Compare::FNe, x, x);
        cx.ir().select(is_nan, x, sign)
    };
    fn clamp(x: T, low: T, high: T) -> T = clamp_value::<T>(cx, x.into(), low.into(), high.into());
    fn is_normal(x: T) -> bool = is_in_category(cx, x, FpCategory::Normal);
    fn to_le_bytes(x: T) -> T::DeviceBytes = to_bytes(cx, bits(cx, x).into());
    fn to_ne_bytes(x: T) -> T::DeviceBytes = to_bytes(cx, bits(cx, x).into());
    fn to_be_bytes(x: T) -> T::DeviceBytes =
        to_bytes(cx, reverse_units(cx, bits(cx, x).into(), 8));
    fn classify(x: T) -> FpCategory = category(cx, x);
    ;
    fn from_bits(x: T::DeviceBits) -> T = cx.ir().reinterpret(x.scalar(), T::DEVICE_TYPE);
    fn from_le_bytes(bytes: T::DeviceBytes) -> T = float_from_bytes::<T>(cx, bytes.values);
    fn from_ne_bytes(bytes: T::DeviceBytes) -> T = float_from_bytes::<T>(cx, bytes.values);
    fn from_be_bytes(bytes: T::DeviceBytes) -> T =
        float_from_bytes::<T>(cx, bytes.values.into_iter().rev());
}

number_methods! { PrimitiveFloatMethods for [PrimitiveFloat], number: T, as scalar; cx;
    fn sin(x: T) -> T = cx.call_builtin("sin", &[x]);
    fn cos(x: T) -> T = cx.call_builtin("cos", &[x]);
    fn tan(x: T) -> T = cx.call_builtin("tan", &[x]);
    fn asin(x: T) -> T = cx.call_builtin("asin", &[x]);
    fn acos(x: T) -> T = cx.call_builtin("acos", &[x]);
    fn atan(x: T) -> T = cx.call_builtin("atan", &[x]);
    fn atan2(x: T, y: T) -> T = cx.call_builtin("atan2", &[x, y]);
    fn sinh(x: T) -> T = cx.call_builtin("sinh", &[x]);
    fn cosh(x: T) -> T = cx.call_builtin("cosh", &[x]);
    fn tanh(x: T) -> T = cx.call_builtin("tanh", &[x]);
    fn asinh(x: T) -> T = cx.call_builtin("asinh", &[x]);
    fn acosh(x: T) -> T = cx.call_builtin("acosh", &[x]);
    fn atanh(x: T) -> T = cx.call_builtin("atanh", &[x]);
    fn exp(x: T) -> T = cx.call_builtin("exp", &[x]);
    fn exp2(x: T) -> T = cx.call_builtin("exp2", &[x]);
    fn exp_m1(x: T) -> T = cx.call_builtin("expm1", &[x]);
    fn ln(x: T) -> T = cx.call_builtin("log", &[x]);
    fn log2(x: T) -> T = cx.call_builtin("log2", &[x]);
    fn log10(x: T) -> T = cx.call_builtin("log10", &[x]);
    fn ln_1p(x: T) -> T = cx.call_builtin("log1p", &[x]);
    fn powf(x: T, y: T) -> T = cx.call_builtin("pow", &[x, y]);
    fn cbrt(x: T) -> T = cx.call_builtin("cbrt", &[x]);
    fn hypot(x: T, y: T) -> T = cx.call_builtin("hypot", &[x, y]);
    fn round(x: T) -> T = cx.call_builtin("round", &[x]);
    fn abs(x: T) -> T = cx.ir().unary(Unary::FAbs, x);
    fn sqrt(x: T) -> T = cx.ir().unary(Unary::Sqrt, x);
    fn floor(x: T) -> T = cx.ir().unary(Unary::Floor, x);
    fn ceil(x: T) -> T = cx.ir().unary(Unary::Ceil, x);
    fn trunc(x: T) -> T = cx.ir().unary(Unary::RoundToZero, x);
    fn round_ties_even(x: T) -> T = cx.ir().unary(Unary::RoundToEven, x);
    fn min(x: T, y: T) -> T = cx.ir().binary(Binary::FMin, x, y);
    fn max(x: T, y: T) -> T = cx.ir().binary(Binary::FMax, x, y);
    fn mul_add(x: T, y: T, z: T) -> T = cx.ir().value(Op::Fma, &[x, y, z], T::DEVICE_TYPE);
    fn to_degrees(x: T) -> T = scale(cx, x, T::DEVICE_DEGREES_PER_RADIAN);
    fn to_radians(x: T) -> T = scale(cx, x, T::DEVICE_RADIANS_PER_DEGREE);
    fn recip(x: T) -> T = reciprocal::<T>(cx, x);
    fn fract(x: T) -> T = {
        let whole = cx.ir().unary(Unary::RoundToZero, x);
        cx.ir().binary(Binary::FSub, x, whole)
    };
    fn log(x: T, base: T) -> T = {
        let [x, base] = [x, base].map(|operand| cx.call_builtin("log", &[operand]));
        cx.ir().binary(Binary::FDiv, x, base)
    };
    fn powi(x: T, n: i32) -> T = {
        let known = cx.as_constant(n);
        let absolute = match known {
            Some(bits) => cx.operands().constant(Type::I32, (bits as i32).unsigned_abs().into()),
            None => magnitude::<i32>(cx, n.into()),
        };
        let power = power::<T>(cx, x.into(), absolute).single();
        let is_negative = is_below_zero::<i32>(cx, n.into());
        let inverse = reciprocal::<T>(cx, power);
        cx.ir().select(is_negative, inverse, power)
    };
    fn div_euclid(x: T, y: T) -> T = euclidean_quotient::<T>(cx, x.into(), y.into());
    fn rem_euclid(x: T, y: T) -> T = euclidean_remainder::<T>(cx, x.into(), y.into());
    fn sin_cos(x: T) -> (T, T) = ["sin", "cos"].map(|name| cx.call_builtin(name, &[x]));
    fn midpoint(x: T, y: T) -> T = midpoint::<T>(cx, x, y);
    fn is_subnormal(x: T) -> bool = is_in_category(cx, x, FpCategory::Subnormal);
    ;
}

fn float_from_bytes<T: Float>(
    cx: &StagingContext,
    bytes: impl IntoIterator<Item = Value>,
) -> Value {
    let bits = from_bytes::<T::DeviceBits>(cx, bytes).single();
    cx.ir().reinterpret(bits, T::DEVICE_TYPE)
}

fn scale(cx: &StagingContext, x: Value, factor: f64) -> Value {
    let mut ir = cx.ir();
    let bits = ir.ty(x).expect_float().encode(factor);
    ir.binary_imm(Binary::FMul, x, bits)
}

/// Returns the bits of the positive floats of each category, in ascending order.
fn category_ranges(ty: Type) -> [(FpCategory, Range<u64>); 5] {
    let format = ty.expect_float();
    let least_normal = 1 << format.mantissa_bits();
    let infinity = format.infinity_bits();
    [
        (FpCategory::Zero, 0..1),
        (FpCategory::Subnormal, 1..least_normal),
        (FpCategory::Normal, least_normal..infinity),
        (FpCategory::Infinite, infinity..infinity + 1),
        (FpCategory::Nan, infinity + 1..format.sign_mask()),
    ]
}

fn is_in_category(cx: &StagingContext, x: Value, wanted: FpCategory) -> Value {
    let absolute = magnitude_bits(cx, x);
    let mut ir = cx.ir();
    let found = category_ranges(ir.ty(x)).into_iter().find(|(category, _)| *category == wanted);
    let (_, range) = found.expect("each category has a range");
    let above_start = ir.binary_imm(Binary::Sub, absolute, range.start);
    ir.compare_imm(Compare::ULt, above_start, range.end - range.start)
}

/// Emits `classify`.
fn category(cx: &StagingContext, x: Value) -> Value {
    let absolute = magnitude_bits(cx, x);
    let mut ir = cx.ir();
    let mut result = ir.int(Type::I32, FpCategory::Nan as i64);
    for (category, range) in category_ranges(ir.ty(x)).into_iter().rev().skip(1) {
        let is_below_end = ir.compare_imm(Compare::ULt, absolute, range.end);
        let category = ir.int(Type::I32, category as i64);
        result = ir.select(is_below_end, category, result);
    }
    result
}

fn reciprocal<T: Float>(cx: &StagingContext, x: Value) -> Value {
    let one = one::<T>(cx).single();
    cx.ir().binary(Binary::FDiv, one, x)
}

/// Emits half the sum, or the sum of the halves if the sum overflows.
fn midpoint<T: Float>(cx: &StagingContext, x: Value, y: Value) -> Value {
    let sum = cx.ir().binary(Binary::FAdd, x, y);
    let fits = compare_with_infinity(cx, Compare::ULt, sum);
    let mut ir = cx.ir();
    let half = ir.float(T::DEVICE_TYPE, 0.5);
    let [x, y, sum] = [x, y, sum].map(|value| ir.binary(Binary::FMul, value, half));
    let halves = ir.binary(Binary::FAdd, x, y);
    ir.select(fits, sum, halves)
}

/// Emits the bits of a float without its sign.
fn magnitude_bits(cx: &StagingContext, x: Value) -> Value {
    let bits = bits(cx, x);
    let mut ir = cx.ir();
    let mask = ir.ty(bits).mask() >> 1;
    ir.binary_imm(Binary::And, bits, mask)
}

pub(super) fn bits(cx: &StagingContext, x: Value) -> Value {
    let mut ir = cx.ir();
    let ty = ir.ty(x).as_int();
    ir.reinterpret(x, ty)
}

fn is_negative(cx: &StagingContext, x: Value) -> Value {
    let bits = bits(cx, x);
    cx.ir().compare_imm(Compare::SLt, bits, 0)
}

fn with_sign(cx: &StagingContext, x: Value, sign: Value) -> Value {
    let ty = cx.ir().ty(x);
    let [x, sign] = [x, sign].map(|operand| bits(cx, operand));
    let mut ir = cx.ir();
    let absolute = ir.binary_imm(Binary::And, x, ty.mask() >> 1);
    let sign = ir.binary_imm(Binary::And, sign, !(ty.mask() >> 1));
    let both = ir.binary(Binary::Or, absolute, sign);
    ir.reinterpret(both, ty)
}

/// Compares a float's magnitude with infinity. It compares bits, since a device may assume that
/// floats are finite.
fn compare_with_infinity(cx: &StagingContext, op: Compare, x: Value) -> Value {
    let ty = cx.ir().ty(x);
    let infinity = cx.ir().float(ty, f64::INFINITY);
    let [absolute, infinity] = [x, infinity].map(|operand| magnitude_bits(cx, operand));
    cx.ir().compare(op, absolute, infinity)
}
