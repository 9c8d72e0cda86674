//! The emitters that the methods of integers and of floats share.

use petrary_jit::ir::{Binary, Compare, FaultKind, Type, Unary, Value, Values};

use crate::context::StagingContext;
use crate::types::Scalar;
use crate::values::operand::{Operand, OperandType};
use crate::values::operators::{add, less_or_equal, less_than, negate, quotient, remainder};

pub(super) fn is_below_zero<T: Scalar>(cx: &StagingContext, x: Operand) -> Value {
    let zero = cx.operands().constant(T::DEVICE_OPERAND, 0);
    less_than(cx, T::DEVICE_SIGNED, x, zero)
}

pub(super) fn magnitude<T: Scalar>(cx: &StagingContext, x: Operand) -> Operand {
    let is_negative = is_below_zero::<T>(cx, x);
    let opposite = negate(cx, x);
    cx.operands().select(is_negative, opposite, x)
}

pub(super) fn euclidean_remainder<T: Scalar>(
    cx: &StagingContext,
    x: Operand,
    y: Operand,
) -> Operand {
    let modulus = remainder(cx, T::DEVICE_SIGNED, x, y);
    let is_negative = is_below_zero::<T>(cx, modulus);
    let absolute = magnitude::<T>(cx, y);
    let raised = add(cx, modulus, absolute);
    cx.operands().select(is_negative, raised, modulus)
}

pub(super) fn euclidean_quotient<T: Scalar>(
    cx: &StagingContext,
    x: Operand,
    y: Operand,
) -> Operand {
    let [whole, modulus] = [quotient, remainder].map(|divide| divide(cx, T::DEVICE_SIGNED, x, y));
    let [is_modulus_negative, is_divisor_negative] =
        [modulus, y].map(|value| is_below_zero::<T>(cx, value));
    let one = one::<T>(cx);
    let minus_one = negate(cx, one);
    let mut ir = cx.operands();
    let whole =
        if T::DEVICE_OPERAND.is_float() { ir.unary(Unary::RoundToZero, whole) } else { whole };
    let step = ir.select(is_divisor_negative, one, minus_one);
    drop(ir);
    let moved = add(cx, whole, step);
    cx.operands().select(is_modulus_negative, moved, whole)
}

pub(super) fn one<T: Scalar>(cx: &StagingContext) -> Operand {
    match T::DEVICE_OPERAND {
        OperandType::Single(ty) if ty.is_float() => cx.ir().float(ty, 1.0).into(),
        ty => cx.operands().constant(ty, 1),
    }
}

/// Emits exponentiation by squaring, in the same order as the host. A constant exponent is
/// unrolled.
pub(super) fn power<T: Scalar>(cx: &StagingContext, x: Operand, exponent: Operand) -> Operand {
    let one = one::<T>(cx);
    let multiply = if T::DEVICE_OPERAND.is_float() { Binary::FMul } else { Binary::Mul };
    let mut ir = cx.operands();
    if let Some(exponent) = ir.as_constant(exponent) {
        let mut result = None;
        let mut base = x;
        for bit in 0..u128::BITS - exponent.leading_zeros() {
            if exponent >> bit & 1 == 1 {
                result = Some(match result {
                    Some(result) => ir.binary(multiply, result, base),
                    None => base,
                });
            }
            base = ir.binary(multiply, base, base);
        }
        return result.unwrap_or(one);
    }
    let (label, state) = ir.begin_loop(&[one, x, exponent]);
    let result = state[0];
    let base = state[1];
    let exponent = state[2];
    let is_done = ir.compare_imm(Compare::Eq, exponent, 0);
    ir.break_if(is_done, label, &[result]);
    let bit = ir.binary_imm(Binary::And, exponent, 1);
    let is_odd = ir.compare_imm(Compare::Ne, bit, 0);
    let product = ir.binary(multiply, result, base);
    let next = [
        ir.select(is_odd, product, result),
        ir.binary(multiply, base, base),
        ir.binary_imm(Binary::UShr, exponent, 1),
    ];
    Operand::from_values(&ir.end_loop(&next))
}

/// Emits `clamp`. NaN stays NaN, and crossed bounds are a fault.
pub(super) fn clamp_value<T: Scalar>(
    cx: &StagingContext,
    x: Operand,
    low: Operand,
    high: Operand,
) -> Operand {
    let is_ordered = less_or_equal(cx, T::DEVICE_SIGNED, low, high);
    let is_crossed = cx.not(is_ordered);
    cx.fault_if(is_crossed, FaultKind::CrossedBounds);
    let [is_below, is_above] =
        [(x, low), (high, x)].map(|(a, b)| less_than(cx, T::DEVICE_SIGNED, a, b));
    let mut ir = cx.operands();
    let raised = ir.select(is_below, low, x);
    ir.select(is_above, high, raised)
}

/// Splits an integer into its bytes, lowest first.
pub(super) fn to_bytes(cx: &StagingContext, x: Operand) -> Values {
    let mut ir = cx.operands();
    let bytes = 0..u128::from(ir.ty(x).bits() / 8);
    let byte = |index: u128| {
        let shifted = ir.binary_imm(Binary::UShr, x, 8 * index);
        ir.resize(shifted, Type::I8, false).single()
    };
    bytes.map(byte).collect()
}

/// Joins bytes, lowest first, into the integer type `T`.
pub(super) fn from_bytes<T: Scalar>(
    cx: &StagingContext,
    bytes: impl IntoIterator<Item = Value>,
) -> Operand {
    let mut ir = cx.operands();
    let ty = T::DEVICE_OPERAND;
    let mut bits = ir.constant(ty, 0);
    for (index, byte) in (0..).zip(bytes) {
        let wide = ir.resize(byte.into(), ty, false);
        let shifted = ir.binary_imm(Binary::Shl, wide, 8 * index);
        bits = ir.binary(Binary::Or, bits, shifted);
    }
    bits
}

/// Reverses the order of an integer's units of `unit_bits` bits. It swaps neighbouring units, then
/// neighbouring pairs, and so on.
pub(super) fn reverse_units(cx: &StagingContext, mut x: Operand, unit_bits: u32) -> Operand {
    let mut ir = cx.operands();
    let ty = ir.ty(x);
    for level in unit_bits.ilog2()..ty.bits().ilog2() {
        let width: u128 = 1 << level;
        let low_units = ty.mask() / ((1 << width) + 1);
        let low = ir.binary_imm(Binary::And, x, low_units);
        let down = ir.binary_imm(Binary::UShr, x, width);
        let up = ir.binary_imm(Binary::Shl, low, width);
        let high = ir.binary_imm(Binary::And, down, low_units);
        x = ir.binary(Binary::Or, up, high);
    }
    x
}
