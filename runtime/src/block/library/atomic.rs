//! Atomic operations on a number in a buffer or in [shared](crate::group::shared) memory.
//!
//! Each acts like the method of the same name in [`std::sync::atomic`] with `Ordering::Relaxed`,
//! and returns the previous value. Integers wrap.
//!
//! ```
//! use petrary::{atomic, block};
//!
//! # let device = petrary::Device::open("cpu")?;
//! # let queue = device.queue()?;
//! let mut counts = device.zeros::<u32>(2)?;
//! queue.enqueue(101, block!(|i| _ = atomic::fetch_add(&mut counts[i % 2], 1)))?;
//! assert_eq!(queue.read(&counts)?, [51, 50]);
//! # Ok::<(), petrary::Error>(())
//! ```

use std::mem::replace;
use std::ops::{BitAnd, BitOr, BitXor};

use petrary_jit::ir::{AtomicOp, Binary, Compare, MemoryScope, Op, Order, Value, Values};

use super::library;
use crate::block::context::Context;
use crate::block::item::{IntoValues, Item};
use crate::block::operators::negated;
use crate::block::spot::Spot;
use crate::block::types::{Staged, Word};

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
        replace(place, if place.device_bits() == expected.device_bits() { new } else { *place })
    } apply(cx, place, AtomicOp::CompareExchange, &[expected.one(), new.one()]);

    /// Adds `value`. A sum of floats depends on the order in which work-items arrive.
    fn fetch_add[T: Word](place: &mut T, value: T) -> T { replace(place, place.host_add(value, false)) }
        combine::<T>(cx, place, ADD, value.one());

    /// Subtracts `value`.
    fn fetch_sub[T: Word](place: &mut T, value: T) -> T { replace(place, place.host_add(value, true)) }
        combine::<T>(cx, place, ADD, negated(cx, value.one()));

    /// Stores the minimum of the number and `value`.
    fn fetch_min[T: Word](place: &mut T, value: T) -> T { replace(place, place.host_extreme(value, false)) }
        combine::<T>(cx, place, ([AtomicOp::UMin, AtomicOp::SMin], Binary::FMin), value.one());

    /// Stores the maximum of the number and `value`.
    fn fetch_max[T: Word](place: &mut T, value: T) -> T { replace(place, place.host_extreme(value, true)) }
        combine::<T>(cx, place, ([AtomicOp::UMax, AtomicOp::SMax], Binary::FMax), value.one());

    /// Stores the bitwise AND of the number and `value`.
    fn fetch_and[T: Word + BitAnd<Output = T>](place: &mut T, value: T) -> T { replace(place, *place & value) }
        apply(cx, place, AtomicOp::And, &value.values);

    /// Stores the bitwise OR of the number and `value`.
    fn fetch_or[T: Word + BitOr<Output = T>](place: &mut T, value: T) -> T { replace(place, *place | value) }
        apply(cx, place, AtomicOp::Or, &value.values);

    /// Stores the bitwise XOR of the number and `value`.
    fn fetch_xor[T: Word + BitXor<Output = T>](place: &mut T, value: T) -> T { replace(place, *place ^ value) }
        apply(cx, place, AtomicOp::Xor, &value.values);
}

/// For unsigned and signed integers, and for floats.
type Combination = ([AtomicOp; 2], Binary);

const ADD: Combination = ([AtomicOp::Add; 2], Binary::FAdd);

/// Emits an atomic instruction on the integer bits of a number of type `ty`.
fn instruction(
    cx: &Context,
    op: AtomicOp,
    pointer: Value,
    operands: &[Value],
    ty: petrary_jit::ir::Type,
) -> Values {
    let mut ir = cx.ir();
    let bits = operands.iter().map(|&operand| ir.reinterpret(operand, ty.as_int()));
    let args = Vec::from_iter([pointer].into_iter().chain(bits));
    let instruction = Op::Atomic { op, order: Order::Relaxed, scope: MemoryScope::Device };
    if op == AtomicOp::Store {
        ir.effect(instruction, &args);
        return Values::new();
    }
    ir.value(instruction, &args, ty.as_int()).into_values()
}

/// Applies an atomic operation through a reference, under its bounds checks.
fn apply(cx: &Context, reference: Item, op: AtomicOp, operands: &[Value]) -> Values {
    let place = Spot::temporary(cx, reference).peeled(cx);
    let ty = place.shape.leaves()[0].1.ty();
    let result = if op == AtomicOp::Store { <()>::device_shape() } else { place.shape.clone() };
    place.access(cx, &result, |pointer| {
        instruction(cx, op, pointer, operands, ty)
            .into_iter()
            .map(|bits| cx.ir().reinterpret(bits, ty))
            .collect()
    })
}

/// Emits an arithmetic atomic. For floats, that is a compare-and-swap loop.
fn combine<T: Word>(
    cx: &Context,
    reference: Item,
    (for_ints, for_floats): Combination,
    value: Value,
) -> Values {
    let ty = T::DEVICE_TYPE;
    if !ty.is_float() {
        return apply(cx, reference, for_ints[usize::from(T::DEVICE_SIGNED)], &[value]);
    }
    Spot::temporary(cx, reference).peeled(cx).access(cx, &T::device_shape(), |pointer| {
        let first = instruction(cx, AtomicOp::Load, pointer, &[], ty);
        let (label, expected) = cx.ir().begin_loop(&first);
        let before = cx.ir().reinterpret(expected[0], ty);
        let after = cx.ir().binary(for_floats, before, value);
        let found = instruction(cx, AtomicOp::CompareExchange, pointer, &[expected[0], after], ty);
        let is_done = cx.ir().compare(Compare::Eq, found[0], expected[0]);
        cx.when(is_done, || cx.ir().break_to(label, &[before]));
        cx.ir().end_loop(&found)
    })
}
