//! The methods of integers.

use petrary_jit::ir::{Binary, Compare, FaultKind, Type, Unary, Value, Values};

use super::number::{
    euclidean_quotient, euclidean_remainder, from_bytes, is_below_zero, magnitude, power,
    reverse_units, to_bytes,
};
use super::number_methods;
use crate::context::StagingContext;
use crate::types::Scalar;
use crate::values::operand::Operand;
use crate::values::operators::{
    complement, division_overflows, less_or_equal, less_than, negate, quotient, shift, shift_right,
};
use crate::values::raw::{IntoValues, all, optional};

pub trait Integer: Scalar {
    type DeviceUnsigned: Scalar;
    type DeviceSigned: Scalar;
    type DeviceBytes;
}

pub trait Signed: Integer {}

pub trait Unsigned: Integer {}

macro_rules! integers {
    ($($signed:ty, $unsigned:ty;)*) => {$(
        integers!(@each $signed, $signed, $unsigned);
        integers!(@each $unsigned, $signed, $unsigned);

        impl Signed for $signed {}

        impl Unsigned for $unsigned {}
    )*};
    (@each $ty:ty, $signed:ty, $unsigned:ty) => {
        impl Integer for $ty {
            type DeviceUnsigned = $unsigned;
            type DeviceSigned = $signed;
            type DeviceBytes = [u8; size_of::<$ty>()];
        }
    };
}
integers!(i8, u8; i16, u16; i32, u32; i64, u64; i128, u128; isize, usize;);

/// The operations for a minimum of `bool`s, of unsigned integers and of signed integers.
pub(super) const MIN_OPS: [Binary; 3] = [Binary::And, Binary::UMin, Binary::SMin];
pub(super) const MAX_OPS: [Binary; 3] = [Binary::Or, Binary::UMax, Binary::SMax];

pub(super) fn min_or_max(
    cx: &StagingContext,
    ops: [Binary; 3],
    is_signed: bool,
    x: Operand,
    y: Operand,
) -> Operand {
    let [for_bool, for_unsigned, for_signed] = ops;
    let mut ir = cx.operands();
    let op = if ir.ty(x) == Type::Bool.into() {
        for_bool
    } else if is_signed {
        for_signed
    } else {
        for_unsigned
    };
    ir.binary(op, x, y)
}

number_methods! { IntMethods for [Integer], number: T, as operand; cx;
    fn wrapping_add(x: T, y: T) -> T = cx.operands().binary(Binary::Add, x, y);
    fn wrapping_sub(x: T, y: T) -> T = cx.operands().binary(Binary::Sub, x, y);
    fn wrapping_mul(x: T, y: T) -> T = cx.operands().multiply(T::DEVICE_SIGNED, x, y);
    fn wrapping_neg(x: T) -> T = negate(cx, x);
    fn wrapping_shl(x: T, count: u32) -> T = shift(cx, Binary::Shl, x, count);
    fn wrapping_shr(x: T, count: u32) -> T = shift_right(cx, T::DEVICE_SIGNED, x, count);
    fn saturating_add(x: T, y: T) -> T = saturating::<T>(cx, Binary::Add, x, y);
    fn saturating_sub(x: T, y: T) -> T = saturating::<T>(cx, Binary::Sub, x, y);
    fn saturating_mul(x: T, y: T) -> T = saturating::<T>(cx, Binary::Mul, x, y);
    fn div_euclid(x: T, y: T) -> T = euclidean_quotient::<T>(cx, x, y);
    fn midpoint(x: T, y: T) -> T = midpoint::<T>(cx, x, y);
    fn rem_euclid(x: T, y: T) -> T = euclidean_remainder::<T>(cx, x, y);
    fn pow(x: T, exponent: u32) -> T = power::<T>(cx, x, exponent);
    fn wrapping_pow(x: T, exponent: u32) -> T = power::<T>(cx, x, exponent);
    fn swap_bytes(x: T) -> T = reverse_units(cx, x, 8);
    fn reverse_bits(x: T) -> T = reverse_units(cx, x, 1);
    fn count_zeros(x: T) -> u32 = count(cx, Unary::CountOnes, complement(cx, x));
    fn leading_ones(x: T) -> u32 = count(cx, Unary::LeadingZeros, complement(cx, x));
    fn trailing_ones(x: T) -> u32 = count(cx, Unary::TrailingZeros, complement(cx, x));
    fn count_ones(x: T) -> u32 = count(cx, Unary::CountOnes, x);
    fn leading_zeros(x: T) -> u32 = count(cx, Unary::LeadingZeros, x);
    fn trailing_zeros(x: T) -> u32 = count(cx, Unary::TrailingZeros, x);
    fn rotate_left(x: T, count: u32) -> T = rotate(cx, x, count, negate(cx, count));
    fn rotate_right(x: T, count: u32) -> T = rotate(cx, x, negate(cx, count), count);
    fn abs_diff(x: T, y: T) -> T::DeviceUnsigned = {
        let [low, high] = [MIN_OPS, MAX_OPS].map(|ops| min_or_max(cx, ops, T::DEVICE_SIGNED, x, y));
        cx.operands().binary(Binary::Sub, high, low)
    };
    fn wrapping_div(x: T, y: T) -> T =
        wrapping_division::<T>(cx, [Binary::UDiv, Binary::SDiv], x, y);
    fn wrapping_rem(x: T, y: T) -> T =
        wrapping_division::<T>(cx, [Binary::URem, Binary::SRem], x, y);
    fn overflowing_add(x: T, y: T) -> (T, bool) = with_overflow_flag::<T>(cx, Binary::Add, x, y);
    fn overflowing_sub(x: T, y: T) -> (T, bool) = with_overflow_flag::<T>(cx, Binary::Sub, x, y);
    fn overflowing_mul(x: T, y: T) -> (T, bool) = with_overflow_flag::<T>(cx, Binary::Mul, x, y);
    fn checked_add(x: T, y: T) -> Option<T> = checked::<T>(cx, Binary::Add, x, y);
    fn checked_sub(x: T, y: T) -> Option<T> = checked::<T>(cx, Binary::Sub, x, y);
    fn checked_mul(x: T, y: T) -> Option<T> = checked::<T>(cx, Binary::Mul, x, y);
    fn checked_div(x: T, y: T) -> Option<T> =
        checked_division::<T>(cx, [Binary::UDiv, Binary::SDiv], x, y);
    fn checked_rem(x: T, y: T) -> Option<T> =
        checked_division::<T>(cx, [Binary::URem, Binary::SRem], x, y);
    fn checked_pow(x: T, exponent: u32) -> Option<T> = checked_power::<T>(cx, x, exponent);
    fn checked_shl(x: T, count: u32) -> Option<T> =
        checked_shift::<T>(cx, shift(cx, Binary::Shl, x, count), count);
    fn checked_shr(x: T, count: u32) -> Option<T> =
        checked_shift::<T>(cx, shift_right(cx, T::DEVICE_SIGNED, x, count), count);
    fn checked_neg(x: T) -> Option<T> = {
        let zero = cx.operands().constant(T::DEVICE_OPERAND, 0);
        checked::<T>(cx, Binary::Sub, zero, x)
    };
    fn isqrt(x: T) -> T = square_root::<T>(cx, x);
    fn ilog(x: T, base: T) -> u32 = logarithm::<T>(cx, x, base);
    fn ilog10(x: T) -> u32 = {
        let ten = cx.operands().constant(T::DEVICE_OPERAND, 10);
        logarithm::<T>(cx, x, ten)
    };
    fn ilog2(x: T) -> u32 = {
        check_positive::<T>(cx, x);
        let zeros = count(cx, Unary::LeadingZeros, x);
        cx.operands().binary_imm(Binary::Xor, zeros, u128::from(T::DEVICE_OPERAND.bits() - 1))
    };
    fn to_le(x: T) -> T = x;
    fn to_be(x: T) -> T = reverse_units(cx, x, 8);
    fn to_le_bytes(x: T) -> T::DeviceBytes = to_bytes(cx, x);
    fn to_ne_bytes(x: T) -> T::DeviceBytes = to_bytes(cx, x);
    fn to_be_bytes(x: T) -> T::DeviceBytes = to_bytes(cx, reverse_units(cx, x, 8));
    ;
    fn from_le(x: T) -> T = x.operand();
    fn from_be(x: T) -> T = reverse_units(cx, x.operand(), 8);
    fn from_le_bytes(bytes: T::DeviceBytes) -> T = from_bytes::<T>(cx, bytes.values);
    fn from_ne_bytes(bytes: T::DeviceBytes) -> T = from_bytes::<T>(cx, bytes.values);
    fn from_be_bytes(bytes: T::DeviceBytes) -> T =
        from_bytes::<T>(cx, bytes.values.into_iter().rev());
}

number_methods! { SignedMethods for [Signed], number: T, as operand; cx;
    fn abs(x: T) -> T = magnitude::<T>(cx, x);
    fn wrapping_abs(x: T) -> T = magnitude::<T>(cx, x);
    fn unsigned_abs(x: T) -> T::DeviceUnsigned = magnitude::<T>(cx, x);
    fn is_negative(x: T) -> bool = is_below_zero::<T>(cx, x);
    fn is_positive(x: T) -> bool = {
        let zero = cx.operands().constant(T::DEVICE_OPERAND, 0);
        cx.operands().compare(Compare::SLt, zero, x)
    };
    fn signum(x: T) -> T = {
        let at_most_one = cx.operands().binary_imm(Binary::SMin, x, 1);
        cx.operands().binary_imm(Binary::SMax, at_most_one, u128::MAX)
    };
    fn cast_unsigned(x: T) -> T::DeviceUnsigned = x;
    ;
}

number_methods! { UnsignedMethods for [Unsigned], number: T, as operand; cx;
    fn div_ceil(x: T, y: T) -> T = divide_rounding_up::<T>(cx, x, y);
    fn next_multiple_of(x: T, y: T) -> T = {
        let times = divide_rounding_up::<T>(cx, x, y);
        cx.operands().binary(Binary::Mul, times, y)
    };
    fn is_multiple_of(x: T, y: T) -> bool = {
        let mut ir = cx.operands();
        let is_zero = ir.compare_imm(Compare::Eq, y, 0);
        let rest = ir.binary(Binary::URem, x, y);
        let rest = ir.select(is_zero, x, rest);
        ir.compare_imm(Compare::Eq, rest, 0)
    };
    fn is_power_of_two(x: T) -> bool = {
        let ones = count(cx, Unary::CountOnes, x);
        cx.operands().compare_imm(Compare::Eq, ones, 1)
    };
    fn next_power_of_two(x: T) -> T = {
        let mut ir = cx.operands();
        let is_small = ir.compare_imm(Compare::ULe, x, 1);
        let previous = ir.binary_imm(Binary::Sub, x, 1);
        let ones = ir.constant(T::DEVICE_OPERAND, u128::MAX);
        let zeros = ir.unary(Unary::LeadingZeros, previous);
        let filled = ir.binary(Binary::UShr, ones, zeros);
        let one = ir.constant(T::DEVICE_OPERAND, 1);
        let next = ir.binary_imm(Binary::Add, filled, 1);
        ir.select(is_small, one, next)
    };
    fn cast_signed(x: T) -> T::DeviceSigned = x;
    fn wrapping_add_signed(x: T, y: T::DeviceSigned) -> T = cx.operands().binary(Binary::Add, x, y);
    fn checked_add_signed(x: T, y: T::DeviceSigned) -> Option<T> = {
        let (sum, carries) = with_overflow_flag::<T>(cx, Binary::Add, x, y);
        let is_negative = is_below_zero::<T::DeviceSigned>(cx, y);
        let fits = cx.ir().compare(Compare::Eq, carries, is_negative);
        optional(cx, fits, &sum.into_values())
    };
    ;
}

fn count(cx: &StagingContext, op: Unary, x: Operand) -> Operand {
    let count = cx.operands().unary(op, x);
    cx.operands().resize(count, Type::I32, false)
}

fn rotate(cx: &StagingContext, x: Operand, left: Operand, right: Operand) -> Operand {
    let [high, low] =
        [(Binary::Shl, left), (Binary::UShr, right)].map(|(op, count)| shift(cx, op, x, count));
    cx.operands().binary(Binary::Or, high, low)
}

/// Emits a sum, difference or product. Returns the wrapped result, whether it overflowed, and the
/// value to which it would saturate.
fn overflowing<T: Scalar>(
    cx: &StagingContext,
    op: Binary,
    x: Operand,
    y: Operand,
) -> (Operand, Value, Operand) {
    let ty = T::DEVICE_OPERAND;
    let zero = cx.operands().constant(T::DEVICE_OPERAND, 0);
    let wrapped = cx.operands().binary(op, x, y);
    let less = |a, b| less_than(cx, T::DEVICE_SIGNED, a, b);
    let (has_overflowed, goes_down) = if op == Binary::Mul {
        let high = cx.operands().binary(
            if T::DEVICE_SIGNED { Binary::SMulHigh } else { Binary::UMulHigh },
            x,
            y,
        );
        let sign = cx.operands().binary_imm(Binary::SShr, wrapped, u128::from(ty.bits() - 1));
        let has_overflowed =
            cx.operands().compare(Compare::Ne, high, if T::DEVICE_SIGNED { sign } else { zero });
        (has_overflowed, less(high, zero))
    } else {
        // The operation overflowed if the result moved in the opposite direction from the one that
        // `y` implies.
        let goes_down = if op == Binary::Add { less(y, zero) } else { less(zero, y) };
        let went_down = less(wrapped, x);
        (cx.ir().binary(Binary::Xor, goes_down, went_down), goes_down)
    };
    let mut ir = cx.operands();
    let highest = if T::DEVICE_SIGNED { ty.mask() >> 1 } else { ty.mask() };
    let lowest = ir.constant(ty, !highest);
    let highest = ir.constant(ty, highest);
    (wrapped, has_overflowed, ir.select(goes_down, lowest, highest))
}

fn saturating<T: Scalar>(cx: &StagingContext, op: Binary, x: Operand, y: Operand) -> Operand {
    let (wrapped, has_overflowed, limit) = overflowing::<T>(cx, op, x, y);
    cx.operands().select(has_overflowed, limit, wrapped)
}

fn with_overflow_flag<T: Scalar>(
    cx: &StagingContext,
    op: Binary,
    x: Operand,
    y: Operand,
) -> (Operand, Value) {
    let (wrapped, has_overflowed, _) = overflowing::<T>(cx, op, x, y);
    (wrapped, has_overflowed)
}

fn checked<T: Scalar>(cx: &StagingContext, op: Binary, x: Operand, y: Operand) -> Values {
    let (wrapped, has_overflowed) = with_overflow_flag::<T>(cx, op, x, y);
    optional(cx, cx.not(has_overflowed), &wrapped.into_values())
}

/// Emits `checked_div` or `checked_rem`. `ops` has the unsigned operation, then the signed one.
fn checked_division<T: Scalar>(
    cx: &StagingContext,
    ops: [Binary; 2],
    x: Operand,
    y: Operand,
) -> Values {
    let result = cx.operands().binary(ops[usize::from(T::DEVICE_SIGNED)], x, y);
    let is_not_zero = cx.operands().compare_imm(Compare::Ne, y, 0);
    let mut conditions = Vec::new();
    if T::DEVICE_SIGNED {
        conditions.push(cx.not(division_overflows(cx, x, y)));
    }
    conditions.push(is_not_zero);
    optional(cx, all(cx, conditions), &result.into_values())
}

/// Emits `wrapping_div` or `wrapping_rem`. `MIN / -1` wraps, and a zero divisor is a fault.
fn wrapping_division<T: Scalar>(
    cx: &StagingContext,
    ops: [Binary; 2],
    x: Operand,
    y: Operand,
) -> Operand {
    let is_zero = cx.operands().compare_imm(Compare::Eq, y, 0);
    cx.fault_if(is_zero, FaultKind::DivisionByZero);
    cx.operands().binary(ops[usize::from(T::DEVICE_SIGNED)], x, y)
}

fn checked_shift<T: Scalar>(cx: &StagingContext, shifted: Operand, count: Operand) -> Values {
    let fits = cx.operands().compare_imm(Compare::ULt, count, T::DEVICE_OPERAND.bits().into());
    optional(cx, fits, &shifted.into_values())
}

fn checked_power<T: Scalar>(cx: &StagingContext, x: Operand, exponent: Operand) -> Values {
    let one = cx.operands().constant(T::DEVICE_OPERAND, 1);
    let no_overflow = cx.operands().constant(Type::Bool, 0);
    let (label, state) = cx.operands().begin_loop(&[one, x, exponent, no_overflow]);
    let result = state[0];
    let base = state[1];
    let exponent = state[2];
    let has_overflowed = state[3];
    let is_done = cx.operands().compare_imm(Compare::Eq, exponent, 0);
    cx.operands().break_if(is_done, label, &[has_overflowed, result]);
    let (product, product_overflows) = with_overflow_flag::<T>(cx, Binary::Mul, result, base);
    let (square, square_overflows) = with_overflow_flag::<T>(cx, Binary::Mul, base, base);
    let mut ir = cx.operands();
    let bit = ir.binary_imm(Binary::And, exponent, 1);
    let rest = ir.binary_imm(Binary::UShr, exponent, 1);
    let [is_odd, continues] = [bit, rest].map(|value| ir.compare_imm(Compare::Ne, value, 0));
    // An overflow counts only if its result is used.
    let product_overflows = ir.binary(Binary::And, is_odd.into(), product_overflows.into());
    let square_overflows = ir.binary(Binary::And, continues.into(), square_overflows.into());
    let has_overflowed = ir.binary(Binary::Or, has_overflowed, product_overflows);
    let has_overflowed = ir.binary(Binary::Or, has_overflowed, square_overflows);
    let result = ir.select(is_odd, product, result);
    let last = ir.end_loop(&[result, square, rest, has_overflowed]);
    drop(ir);
    optional(cx, cx.not(last[0]), &last[1..])
}

/// Emits a fault unless `x` is positive.
fn check_positive<T: Scalar>(cx: &StagingContext, x: Operand) {
    let zero = cx.operands().constant(T::DEVICE_OPERAND, 0);
    cx.fault_if(less_or_equal(cx, T::DEVICE_SIGNED, x, zero), FaultKind::OutOfDomain);
}

fn logarithm<T: Scalar>(cx: &StagingContext, x: Operand, base: Operand) -> Operand {
    check_positive::<T>(cx, x);
    let one = cx.operands().constant(T::DEVICE_OPERAND, 1);
    let no_steps = cx.operands().constant(Type::I32, 0);
    cx.fault_if(less_or_equal(cx, T::DEVICE_SIGNED, base, one), FaultKind::OutOfDomain);
    let mut ir = cx.operands();
    let base = ir.binary_imm(Binary::UMax, base, 2);
    let (label, state) = ir.begin_loop(&[x, no_steps]);
    let rest = state[0];
    let steps = state[1];
    let is_done = ir.compare(Compare::ULt, rest, base);
    ir.break_if(is_done, label, &[steps]);
    let next = [ir.binary(Binary::UDiv, rest, base), ir.binary_imm(Binary::Add, steps, 1)];
    Operand::from_values(&ir.end_loop(&next))
}

/// Emits `isqrt`, which finds the root bit by bit, from the highest.
fn square_root<T: Scalar>(cx: &StagingContext, x: Operand) -> Operand {
    cx.fault_if(is_below_zero::<T>(cx, x), FaultKind::OutOfDomain);
    let mut ir = cx.operands();
    let ty = T::DEVICE_OPERAND;
    let first = [ir.constant(ty, 0), ir.constant(ty, 1 << (ty.bits() / 2 - 1))];
    let (label, state) = ir.begin_loop(&first);
    let root = state[0];
    let bit = state[1];
    let is_done = ir.compare_imm(Compare::Eq, bit, 0);
    ir.break_if(is_done, label, &[root]);
    let candidate = ir.binary(Binary::Or, root, bit);
    let square = ir.binary(Binary::Mul, candidate, candidate);
    let fits = ir.compare(Compare::ULe, square, x);
    let next = [ir.select(fits, candidate, root), ir.binary_imm(Binary::UShr, bit, 1)];
    Operand::from_values(&ir.end_loop(&next))
}

/// Emits the midpoint of two integers, which rounds towards zero and never overflows.
fn midpoint<T: Scalar>(cx: &StagingContext, x: Operand, y: Operand) -> Operand {
    let common = cx.operands().binary(Binary::And, x, y);
    let different = cx.operands().binary(Binary::Xor, x, y);
    let half = cx.operands().binary_imm(
        if T::DEVICE_SIGNED { Binary::SShr } else { Binary::UShr },
        different,
        1,
    );
    let floor = cx.operands().binary(Binary::Add, common, half);
    let is_negative = is_below_zero::<T>(cx, floor);
    let mut ir = cx.operands();
    let one_if_negative = ir.resize(is_negative.into(), T::DEVICE_OPERAND, false);
    let lost = ir.binary(Binary::And, one_if_negative, different);
    ir.binary(Binary::Add, floor, lost)
}

/// Emits the quotient of unsigned integers, rounded up.
fn divide_rounding_up<T: Scalar>(cx: &StagingContext, x: Operand, y: Operand) -> Operand {
    let floor = quotient(cx, T::DEVICE_SIGNED, x, y);
    let mut ir = cx.operands();
    let covered = ir.binary(Binary::Mul, floor, y);
    let has_rest = ir.compare(Compare::Ne, covered, x);
    let one_more = ir.resize(has_rest.into(), T::DEVICE_OPERAND, false);
    ir.binary(Binary::Add, floor, one_more)
}
