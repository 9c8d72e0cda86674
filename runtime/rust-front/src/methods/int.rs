//! The methods of integers and `bool`, of `Ord`, and of `From` and `Into`.

use petrary_jit::ir::{Binary, Compare, FaultKind, Type, Unary, Value, Values};

use super::number::{
    clamp_value, euclidean_quotient, euclidean_remainder, from_bytes, is_below_zero, magnitude,
    power, reverse_units, to_bytes,
};
use super::{methods, number_methods};
use crate::context::StagingContext;
use crate::types::Scalar;
use crate::values::operators::{
    convert, division_overflows, less_or_equal, less_than, negate, quotient, shift, shift_right,
};
use crate::values::raw::{all, optional};
use crate::values::typed::MethodProbe;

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
integers!(i8, u8; i16, u16; i32, u32; i64, u64; isize, usize;);

/// The operations for a minimum of `bool`s, of unsigned integers and of signed integers.
const MIN_OPS: [Binary; 3] = [Binary::And, Binary::UMin, Binary::SMin];
const MAX_OPS: [Binary; 3] = [Binary::Or, Binary::UMax, Binary::SMax];

fn min_or_max<T: Scalar>(cx: &StagingContext, ops: [Binary; 3], x: Value, y: Value) -> Value {
    let [for_bool, for_unsigned, for_signed] = ops;
    let op = if T::DEVICE_TYPE == Type::Bool {
        for_bool
    } else if T::DEVICE_SIGNED {
        for_signed
    } else {
        for_unsigned
    };
    cx.ir().binary(op, x, y)
}

number_methods! { OrdMethods for [Scalar + Ord], number: u8; cx;
    fn min(x: T, y: T) -> T = min_or_max::<T>(cx, MIN_OPS, x, y);
    fn max(x: T, y: T) -> T = min_or_max::<T>(cx, MAX_OPS, x, y);
    fn clamp(x: T, low: T, high: T) -> T = clamp_value::<T>(cx, x, low, high);
    ;
}

methods! { DefaultFunction[T: Scalar; T: Default] for [T], self: &Self; cx;
    ;
    fn default() -> T = cx.ir().constant(T::DEVICE_TYPE, 0);
}

methods! { FromFunction[T: Scalar] for [T], self: &Self; cx;
    ;
    // Between scalars, `From` exists only where it equals a lossless cast.
    fn from[U: Scalar + Into<T>](x: U) -> T = convert(cx, x, T::DEVICE_TYPE, T::DEVICE_SIGNED);
}

methods! { IntoMethod[T: Scalar] for [MethodProbe<T>], self: &Self; cx;
    fn into[U: Scalar](x: T) -> U =
        convert(cx, x, U::DEVICE_TYPE, U::DEVICE_SIGNED), where T: Into<U>;
}

number_methods! { IntMethods for [Integer], number: T; cx;
    fn wrapping_add(x: T, y: T) -> T = cx.ir().binary(Binary::Add, x, y);
    fn wrapping_sub(x: T, y: T) -> T = cx.ir().binary(Binary::Sub, x, y);
    fn wrapping_mul(x: T, y: T) -> T = cx.ir().binary(Binary::Mul, x, y);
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
    fn count_zeros(x: T) -> u32 = count(cx, Unary::CountOnes, cx.not(x));
    fn leading_ones(x: T) -> u32 = count(cx, Unary::LeadingZeros, cx.not(x));
    fn trailing_ones(x: T) -> u32 = count(cx, Unary::TrailingZeros, cx.not(x));
    fn count_ones(x: T) -> u32 = count(cx, Unary::CountOnes, x);
    fn leading_zeros(x: T) -> u32 = count(cx, Unary::LeadingZeros, x);
    fn trailing_zeros(x: T) -> u32 = count(cx, Unary::TrailingZeros, x);
    fn rotate_left(x: T, count: u32) -> T = rotate(cx, x, count, negate(cx, count));
    fn rotate_right(x: T, count: u32) -> T = rotate(cx, x, negate(cx, count), count);
    fn abs_diff(x: T, y: T) -> T::DeviceUnsigned = {
        let [low, high] = [MIN_OPS, MAX_OPS].map(|ops| min_or_max::<T>(cx, ops, x, y));
        cx.ir().binary(Binary::Sub, high, low)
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
        let zero = cx.ir().int(T::DEVICE_TYPE, 0);
        checked::<T>(cx, Binary::Sub, zero, x)
    };
    fn isqrt(x: T) -> T = square_root::<T>(cx, x);
    fn ilog(x: T, base: T) -> u32 = logarithm::<T>(cx, x, base);
    fn ilog10(x: T) -> u32 = {
        let ten = cx.ir().int(T::DEVICE_TYPE, 10);
        logarithm::<T>(cx, x, ten)
    };
    fn ilog2(x: T) -> u32 = {
        check_positive::<T>(cx, x);
        let zeros = count(cx, Unary::LeadingZeros, x);
        cx.ir().binary_imm(Binary::Xor, zeros, u64::from(T::DEVICE_TYPE.bits() - 1))
    };
    fn to_le(x: T) -> T = x;
    fn to_be(x: T) -> T = reverse_units(cx, x, 8);
    fn to_le_bytes(x: T) -> T::DeviceBytes = to_bytes(cx, x);
    fn to_ne_bytes(x: T) -> T::DeviceBytes = to_bytes(cx, x);
    fn to_be_bytes(x: T) -> T::DeviceBytes = to_bytes(cx, reverse_units(cx, x, 8));
    ;
    fn from_le(x: T) -> T = x.scalar();
    fn from_be(x: T) -> T = reverse_units(cx, x.scalar(), 8);
    fn from_le_bytes(bytes: T::DeviceBytes) -> T = from_bytes::<T>(cx, bytes.values);
    fn from_ne_bytes(bytes: T::DeviceBytes) -> T = from_bytes::<T>(cx, bytes.values);
    fn from_be_bytes(bytes: T::DeviceBytes) -> T =
        from_bytes::<T>(cx, bytes.values.into_iter().rev());
}

number_methods! { SignedMethods for [Signed], number: T; cx;
    fn abs(x: T) -> T = magnitude::<T>(cx, x);
    fn wrapping_abs(x: T) -> T = magnitude::<T>(cx, x);
    fn unsigned_abs(x: T) -> T::DeviceUnsigned = magnitude::<T>(cx, x);
    fn is_negative(x: T) -> bool = is_below_zero::<T>(cx, x);
    fn is_positive(x: T) -> bool = {
        let zero = cx.ir().int(T::DEVICE_TYPE, 0);
        cx.ir().compare(Compare::SLt, zero, x)
    };
    fn signum(x: T) -> T = {
        let at_most_one = cx.ir().binary_imm(Binary::SMin, x, 1);
        cx.ir().binary_imm(Binary::SMax, at_most_one, u64::MAX)
    };
    fn cast_unsigned(x: T) -> T::DeviceUnsigned = x;
    ;
}

number_methods! { UnsignedMethods for [Unsigned], number: T; cx;
    fn div_ceil(x: T, y: T) -> T = divide_rounding_up::<T>(cx, x, y);
    fn next_multiple_of(x: T, y: T) -> T = {
        let times = divide_rounding_up::<T>(cx, x, y);
        cx.ir().binary(Binary::Mul, times, y)
    };
    fn is_multiple_of(x: T, y: T) -> bool = {
        let mut ir = cx.ir();
        let is_zero = ir.compare_imm(Compare::Eq, y, 0);
        let rest = ir.binary(Binary::URem, x, y);
        let rest = ir.select(is_zero, x, rest);
        ir.compare_imm(Compare::Eq, rest, 0)
    };
    fn is_power_of_two(x: T) -> bool = {
        let ones = count(cx, Unary::CountOnes, x);
        cx.ir().compare_imm(Compare::Eq, ones, 1)
    };
    fn next_power_of_two(x: T) -> T = {
        let mut ir = cx.ir();
        let is_small = ir.compare_imm(Compare::ULe, x, 1);
        let previous = ir.binary_imm(Binary::Sub, x, 1);
        let ones = ir.int(T::DEVICE_TYPE, -1);
        let zeros = ir.unary(Unary::LeadingZeros, previous);
        let filled = ir.binary(Binary::UShr, ones, zeros);
        let one = ir.int(T::DEVICE_TYPE, 1);
        let next = ir.binary_imm(Binary::Add, filled, 1);
        ir.select(is_small, one, next)
    };
    fn cast_signed(x: T) -> T::DeviceSigned = x;
    fn wrapping_add_signed(x: T, y: T::DeviceSigned) -> T = cx.ir().binary(Binary::Add, x, y);
    fn checked_add_signed(x: T, y: T::DeviceSigned) -> Option<T> = {
        let [sum, carries] = with_overflow_flag::<T>(cx, Binary::Add, x, y);
        let is_negative = is_below_zero::<T::DeviceSigned>(cx, y);
        let fits = cx.ir().compare(Compare::Eq, carries, is_negative);
        optional(cx, fits, &[sum])
    };
    ;
}

fn count(cx: &StagingContext, op: Unary, x: Value) -> Value {
    let count = cx.ir().unary(op, x);
    cx.ir().resize(count, Type::I32, false)
}

fn rotate(cx: &StagingContext, x: Value, left: Value, right: Value) -> Value {
    let [high, low] =
        [(Binary::Shl, left), (Binary::UShr, right)].map(|(op, count)| shift(cx, op, x, count));
    cx.ir().binary(Binary::Or, high, low)
}

/// Emits a sum, difference or product. Returns the wrapped result, whether it overflowed, and the
/// value to which it would saturate.
fn overflowing<T: Scalar>(cx: &StagingContext, op: Binary, x: Value, y: Value) -> [Value; 3] {
    let ty = T::DEVICE_TYPE;
    let zero = cx.ir().constant(T::DEVICE_TYPE, 0);
    let wrapped = cx.ir().binary(op, x, y);
    let less = |a, b| less_than(cx, T::DEVICE_SIGNED, a, b);
    let (has_overflowed, goes_down) = if op == Binary::Mul {
        let high = cx.ir().binary(
            if T::DEVICE_SIGNED { Binary::SMulHigh } else { Binary::UMulHigh },
            x,
            y,
        );
        let sign = cx.ir().binary_imm(Binary::SShr, wrapped, u64::from(ty.bits() - 1));
        let has_overflowed =
            cx.ir().compare(Compare::Ne, high, if T::DEVICE_SIGNED { sign } else { zero });
        (has_overflowed, less(high, zero))
    } else {
        // The operation overflowed if the result moved in the opposite direction from the one that
        // `y` implies.
        let goes_down = if op == Binary::Add { less(y, zero) } else { less(zero, y) };
        let went_down = less(wrapped, x);
        (cx.ir().binary(Binary::Xor, goes_down, went_down), goes_down)
    };
    let mut ir = cx.ir();
    let highest = if T::DEVICE_SIGNED { ty.mask() >> 1 } else { ty.mask() };
    let lowest = ir.constant(ty, !highest);
    let highest = ir.constant(ty, highest);
    [wrapped, has_overflowed, ir.select(goes_down, lowest, highest)]
}

fn saturating<T: Scalar>(cx: &StagingContext, op: Binary, x: Value, y: Value) -> Value {
    let [wrapped, has_overflowed, limit] = overflowing::<T>(cx, op, x, y);
    cx.ir().select(has_overflowed, limit, wrapped)
}

fn with_overflow_flag<T: Scalar>(
    cx: &StagingContext,
    op: Binary,
    x: Value,
    y: Value,
) -> [Value; 2] {
    let [wrapped, has_overflowed, _] = overflowing::<T>(cx, op, x, y);
    [wrapped, has_overflowed]
}

fn checked<T: Scalar>(cx: &StagingContext, op: Binary, x: Value, y: Value) -> Values {
    let [wrapped, has_overflowed] = with_overflow_flag::<T>(cx, op, x, y);
    optional(cx, cx.not(has_overflowed), &[wrapped])
}

/// Emits `checked_div` or `checked_rem`. `ops` has the unsigned operation, then the signed one.
fn checked_division<T: Scalar>(
    cx: &StagingContext,
    ops: [Binary; 2],
    x: Value,
    y: Value,
) -> Values {
    let result = cx.ir().binary(ops[usize::from(T::DEVICE_SIGNED)], x, y);
    let is_not_zero = cx.ir().compare_imm(Compare::Ne, y, 0);
    let mut conditions = Vec::new();
    if T::DEVICE_SIGNED {
        conditions.push(cx.not(division_overflows(cx, x, y)));
    }
    conditions.push(is_not_zero);
    optional(cx, all(cx, conditions), &[result])
}

/// Emits `wrapping_div` or `wrapping_rem`. `MIN / -1` wraps, and a zero divisor is a fault.
fn wrapping_division<T: Scalar>(
    cx: &StagingContext,
    ops: [Binary; 2],
    x: Value,
    y: Value,
) -> Value {
    let is_zero = cx.ir().compare_imm(Compare::Eq, y, 0);
    cx.fault_if(is_zero, FaultKind::DivisionByZero);
    cx.ir().binary(ops[usize::from(T::DEVICE_SIGNED)], x, y)
}

fn checked_shift<T: Scalar>(cx: &StagingContext, shifted: Value, count: Value) -> Values {
    let fits = cx.ir().compare_imm(Compare::ULt, count, T::DEVICE_TYPE.bits().into());
    optional(cx, fits, &[shifted])
}

fn checked_power<T: Scalar>(cx: &StagingContext, x: Value, exponent: Value) -> Values {
    let one = cx.ir().constant(T::DEVICE_TYPE, 1);
    let no_overflow = cx.ir().constant(Type::Bool, 0);
    let (label, state) = cx.ir().begin_loop(&[one, x, exponent, no_overflow]);
    let result = state[0];
    let base = state[1];
    let exponent = state[2];
    let has_overflowed = state[3];
    let is_done = cx.ir().compare_imm(Compare::Eq, exponent, 0);
    cx.if_then(is_done, || cx.ir().break_to(label, &[result, has_overflowed]));
    let [product, product_overflows] = with_overflow_flag::<T>(cx, Binary::Mul, result, base);
    let [square, square_overflows] = with_overflow_flag::<T>(cx, Binary::Mul, base, base);
    let mut ir = cx.ir();
    let bit = ir.binary_imm(Binary::And, exponent, 1);
    let rest = ir.binary_imm(Binary::UShr, exponent, 1);
    let [is_odd, continues] = [bit, rest].map(|value| ir.compare_imm(Compare::Ne, value, 0));
    // An overflow counts only if its result is used.
    let product_overflows = ir.binary(Binary::And, is_odd, product_overflows);
    let square_overflows = ir.binary(Binary::And, continues, square_overflows);
    let has_overflowed = ir.binary(Binary::Or, has_overflowed, product_overflows);
    let has_overflowed = ir.binary(Binary::Or, has_overflowed, square_overflows);
    let result = ir.select(is_odd, product, result);
    let last = ir.end_loop(&[result, square, rest, has_overflowed]);
    drop(ir);
    optional(cx, cx.not(last[1]), &last[..1])
}

/// Emits a fault unless `x` is positive.
fn check_positive<T: Scalar>(cx: &StagingContext, x: Value) {
    let zero = cx.ir().constant(T::DEVICE_TYPE, 0);
    cx.fault_if(less_or_equal(cx, T::DEVICE_SIGNED, x, zero), FaultKind::OutOfDomain);
}

fn logarithm<T: Scalar>(cx: &StagingContext, x: Value, base: Value) -> Value {
    check_positive::<T>(cx, x);
    let one = cx.ir().constant(T::DEVICE_TYPE, 1);
    let no_steps = cx.ir().constant(Type::I32, 0);
    cx.fault_if(less_or_equal(cx, T::DEVICE_SIGNED, base, one), FaultKind::OutOfDomain);
    let mut ir = cx.ir();
    let base = ir.binary_imm(Binary::UMax, base, 2);
    let (label, state) = ir.begin_loop(&[x, no_steps]);
    let rest = state[0];
    let steps = state[1];
    let is_done = ir.compare(Compare::ULt, rest, base);
    ir.begin_if(is_done);
    ir.break_to(label, &[steps]);
    ir.end(&[]);
    let next = [ir.binary(Binary::UDiv, rest, base), ir.binary_imm(Binary::Add, steps, 1)];
    ir.end_loop(&next)[0]
}

/// Emits `isqrt`, which finds the root bit by bit, from the highest.
fn square_root<T: Scalar>(cx: &StagingContext, x: Value) -> Value {
    cx.fault_if(is_below_zero::<T>(cx, x), FaultKind::OutOfDomain);
    let mut ir = cx.ir();
    let ty = T::DEVICE_TYPE;
    let first = [ir.int(ty, 0), ir.constant(ty, 1 << (ty.bits() / 2 - 1))];
    let (label, state) = ir.begin_loop(&first);
    let root = state[0];
    let bit = state[1];
    let is_done = ir.compare_imm(Compare::Eq, bit, 0);
    ir.begin_if(is_done);
    ir.break_to(label, &[root]);
    ir.end(&[]);
    let candidate = ir.binary(Binary::Or, root, bit);
    let square = ir.binary(Binary::Mul, candidate, candidate);
    let fits = ir.compare(Compare::ULe, square, x);
    let next = [ir.select(fits, candidate, root), ir.binary_imm(Binary::UShr, bit, 1)];
    ir.end_loop(&next)[0]
}

/// Emits the midpoint of two integers, which rounds towards zero and never overflows.
fn midpoint<T: Scalar>(cx: &StagingContext, x: Value, y: Value) -> Value {
    let common = cx.ir().binary(Binary::And, x, y);
    let different = cx.ir().binary(Binary::Xor, x, y);
    let half = cx.ir().binary_imm(
        if T::DEVICE_SIGNED { Binary::SShr } else { Binary::UShr },
        different,
        1,
    );
    let floor = cx.ir().binary(Binary::Add, common, half);
    let is_negative = is_below_zero::<T>(cx, floor);
    let mut ir = cx.ir();
    let one_if_negative = ir.resize(is_negative, T::DEVICE_TYPE, false);
    let lost = ir.binary(Binary::And, one_if_negative, different);
    ir.binary(Binary::Add, floor, lost)
}

/// Emits the quotient of unsigned integers, rounded up.
fn divide_rounding_up<T: Scalar>(cx: &StagingContext, x: Value, y: Value) -> Value {
    let floor = quotient(cx, T::DEVICE_SIGNED, x, y);
    let mut ir = cx.ir();
    let covered = ir.binary(Binary::Mul, floor, y);
    let has_rest = ir.compare(Compare::Ne, covered, x);
    let one_more = ir.resize(has_rest, T::DEVICE_TYPE, false);
    ir.binary(Binary::Add, floor, one_more)
}
