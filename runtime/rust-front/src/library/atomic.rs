//! Atomic operations. `petrary::atomic` re-exports them, and has their introduction.

use std::mem::replace;
use std::ops::{BitAnd, BitOr, BitXor};

use petrary_jit::ir::{AtomicOp, MemoryOrder, MemoryScope, Op, Value, Values};

use super::library;
use crate::context::StagingContext;
use crate::types::{DeviceType, Word};
use crate::values::operators::negate;
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue};

library! { cx;
    /// Reads a number that other work-items may be changing.
    fn load[T: Word](place: &T) -> T { *place }
        apply(cx, place, AtomicOp::Load, &[]);

    /// Writes a number that other work-items may be reading or changing.
    fn store[T: Word](place: &mut T, value: T) -> () { *place = value }
        apply(cx, place, AtomicOp::Store, &value.values);

    /// Stores `value`, and returns the previous value.
    fn swap[T: Word](place: &mut T, value: T) -> T { replace(place, value) }
        apply(cx, place, AtomicOp::Exchange, &value.values);

    /// Stores `new` if the number has the same bits as `expected`. Returns the previous value.
    fn compare_and_swap[T: Word](place: &mut T, expected: T, new: T) -> T {
        let is_expected = place.device_bits() == expected.device_bits();
        replace(place, if is_expected { new } else { *place })
    } apply(cx, place, AtomicOp::CompareExchange, &[expected.scalar(), new.scalar()]);

    /// Adds `value`. A sum of floats depends on the order in which work-items arrive.
    fn fetch_add[T: Word](place: &mut T, value: T) -> T {
        replace(place, place.host_add(value, false))
    } read_modify_write::<T>(cx, place, ADD, value.scalar());

    /// Subtracts `value`.
    fn fetch_sub[T: Word](place: &mut T, value: T) -> T {
        replace(place, place.host_add(value, true))
    } read_modify_write::<T>(cx, place, ADD, negate(cx, value.operand()).single());

    /// Stores the minimum of the number and `value`.
    fn fetch_min[T: Word](place: &mut T, value: T) -> T {
        replace(place, place.host_extreme(value, false))
    } read_modify_write::<T>(cx, place, MIN, value.scalar());

    /// Stores the maximum of the number and `value`.
    fn fetch_max[T: Word](place: &mut T, value: T) -> T {
        replace(place, place.host_extreme(value, true))
    } read_modify_write::<T>(cx, place, MAX, value.scalar());

    /// Stores the bitwise AND of the number and `value`.
    fn fetch_and[T: Word + BitAnd<Output = T>](place: &mut T, value: T) -> T {
        replace(place, *place & value)
    } apply(cx, place, AtomicOp::And, &value.values);

    /// Stores the bitwise OR of the number and `value`.
    fn fetch_or[T: Word + BitOr<Output = T>](place: &mut T, value: T) -> T {
        replace(place, *place | value)
    } apply(cx, place, AtomicOp::Or, &value.values);

    /// Stores the bitwise XOR of the number and `value`.
    fn fetch_xor[T: Word + BitXor<Output = T>](place: &mut T, value: T) -> T {
        replace(place, *place ^ value)
    } apply(cx, place, AtomicOp::Xor, &value.values);
}

/// The operations that implement one arithmetic atomic, for each kind of number.
struct AtomicArithmetic {
    unsigned: AtomicOp,
    signed: AtomicOp,
    float: AtomicOp,
}

const ADD: AtomicArithmetic =
    AtomicArithmetic { unsigned: AtomicOp::Add, signed: AtomicOp::Add, float: AtomicOp::FAdd };
const MIN: AtomicArithmetic =
    AtomicArithmetic { unsigned: AtomicOp::UMin, signed: AtomicOp::SMin, float: AtomicOp::FMin };
const MAX: AtomicArithmetic =
    AtomicArithmetic { unsigned: AtomicOp::UMax, signed: AtomicOp::SMax, float: AtomicOp::FMax };

/// Applies an atomic operation through a reference, under its bounds checks.
fn apply(cx: &StagingContext, reference: RawValue, op: AtomicOp, operands: &[Value]) -> Values {
    let place = RawPlace::temporary(cx, reference).autoderef(cx);
    let ty = place.layout.leaves()[0].1.ty();
    // The operations that only move a float take its bits.
    let accessed = if op.takes(ty) { ty } else { ty.as_int() };
    let result = if op == AtomicOp::Store { <()>::device_layout() } else { place.layout.clone() };
    place.access(cx, &result, |pointer| {
        let mut ir = cx.ir();
        let operands = operands.iter().map(|&operand| ir.reinterpret(operand, accessed));
        let args = Values::from_iter([pointer].into_iter().chain(operands));
        let atomic = Op::Atomic { op, order: MemoryOrder::Relaxed, scope: MemoryScope::Device };
        if op == AtomicOp::Store {
            ir.effect(atomic, &args);
            return Values::new();
        }
        let before = ir.value(atomic, &args, accessed);
        ir.reinterpret(before, ty).into_values()
    })
}

fn read_modify_write<T: Word>(
    cx: &StagingContext,
    reference: RawValue,
    ops: AtomicArithmetic,
    value: Value,
) -> Values {
    let op = if T::DEVICE_TYPE.is_float() {
        ops.float
    } else if T::DEVICE_SIGNED {
        ops.signed
    } else {
        ops.unsigned
    };
    apply(cx, reference, op, &[value])
}
