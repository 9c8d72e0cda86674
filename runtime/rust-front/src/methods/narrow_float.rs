//! The methods that `f16` and `bf16` have beyond those of all floats.
//!
//! The `half` crate computes some results in a way that depends on the host's processor. Kernels
//! give the same bits, so this module asks the crate which way it takes.

use half::{bf16, f16};
use petrary_jit::ir::{Binary, Compare, Conversion, Type, Value};

use super::float::{Float, bits};
use super::number_methods;
use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::layout::{LayoutKind, TypeLayout};

/// One of the `half` crate's types.
pub trait NarrowFloat: Float {
    const HOST_FROM_F64: fn(f64) -> Self;
    const HOST_FROM_F64_CONST: fn(f64) -> Self;
}

macro_rules! narrow_floats {
    ($($ty:ty),*) => {$(
        impl Float for $ty {
            type DeviceBits = u16;
            type DeviceBytes = [u8; 2];
        }

        impl NarrowFloat for $ty {
            const HOST_FROM_F64: fn(f64) -> Self = Self::from_f64;
            const HOST_FROM_F64_CONST: fn(f64) -> Self = Self::from_f64_const;
        }
    )*};
}
narrow_floats!(f16, bf16);

number_methods! { NarrowFloatMethods for [NarrowFloat], number: T, as scalar; cx;
    fn to_f32(x: T) -> f32 = resize(cx, x, Type::F32);
    fn to_f32_const(x: T) -> f32 = resize(cx, x, Type::F32);
    fn to_f64(x: T) -> f64 = resize(cx, x, Type::F64);
    fn to_f64_const(x: T) -> f64 = resize(cx, x, Type::F64);
    fn min(x: T, y: T) -> T = replace_nan_or_if_less(cx, x, y, [y, x]);
    fn max(x: T, y: T) -> T = replace_nan_or_if_less(cx, x, y, [x, y]);
    ;
    fn from_f32(x: f32) -> T = resize(cx, x.scalar(), T::DEVICE_TYPE);
    fn from_f32_const(x: f32) -> T = resize(cx, x.scalar(), T::DEVICE_TYPE);
    fn from_f64(x: f64) -> T = from_f64(cx, x.scalar(), T::HOST_FROM_F64);
    fn from_f64_const(x: f64) -> T = from_f64(cx, x.scalar(), T::HOST_FROM_F64_CONST);
}

fn resize(cx: &StagingContext, x: Value, to: Type) -> Value {
    cx.ir().convert(Conversion::FloatResize, x, to)
}

/// Gives `y` if `x` is NaN or `a < b`, and otherwise `x`. Unlike the IR's minimum and maximum, this
/// settles which of two zeros is the result.
fn replace_nan_or_if_less(cx: &StagingContext, x: Value, y: Value, [a, b]: [Value; 2]) -> Value {
    let mut ir = cx.ir();
    let is_nan = ir.compare(Compare::FNe, x, x);
    let is_less = ir.compare(Compare::FLt, a, b);
    let takes_other = ir.binary(Binary::Or, is_nan, is_less);
    ir.select(takes_other, y, x)
}

/// Converts an `f64` as `on_host` does, which may round once, round to `f32` first, or drop the low
/// 32 bits first. Numbers just above a tie tell those apart.
fn from_f64<T: NarrowFloat>(cx: &StagingContext, x: Value, on_host: fn(f64) -> T) -> Value {
    let format = T::DEVICE_TYPE.expect_float();
    let tie = 1.0 + 0.5f64.powi(format.mantissa_bits() as i32 + 1);
    let sees = |excess: f64| on_host(tie + excess).device_bits() != on_host(tie).device_bits();
    let source = if sees(f64::EPSILON) {
        x
    } else if sees(f32::EPSILON.into()) {
        resize(cx, x, Type::F32)
    } else {
        let whole = bits(cx, x);
        let mut ir = cx.ir();
        let kept = ir.binary_imm(Binary::And, whole, u64::MAX << 32);
        let truncated = ir.reinterpret(kept, Type::F64);
        // A NaN may have all its payload in the dropped bits.
        let is_nan = ir.compare(Compare::FNe, x, x);
        ir.select(is_nan, x, truncated)
    };
    resize(cx, source, T::DEVICE_TYPE)
}

/// Returns the type in which the host adds up an iterator of numbers, given their type.
pub(super) fn total_layout(item: TypeLayout) -> TypeLayout {
    // In `f16` itself, 2048 + 1 is 2048.
    let terms = [2048.0, 1.0, 1.0].map(f16::from_f32);
    match item.kind {
        LayoutKind::Number(Type::F16, _) if terms.iter().sum::<f16>() == terms[0] => item,
        LayoutKind::Number(Type::F16 | Type::BF16, _) => f32::device_layout(),
        _ => item,
    }
}
