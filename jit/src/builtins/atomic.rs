//! Atomic functions: those of OpenCL C 1.x, which are relaxed, and those of C11, which
//! `cl_ext_float_atomics` extends to floats.

use smallvec::smallvec;

use super::Implementation::Whole;
use super::TypePattern::{AtomicPointer, OptionalInt, ScalarOf, T, Void, Writes};
use super::work_item::{fence, memory_scope};
use super::{Builtin, BuiltinCall, BuiltinType, CScalar, Num, Nums, TypePattern, TypeSet, row};
use crate::ir::AtomicOp::{
    self, Add, And, CompareExchange, Exchange, FAdd, FMax, FMin, Load, Or, SMax, SMin, Store, UMax,
    UMin, Xor,
};
use crate::ir::{MemoryOrder, MemoryScope, Op, Space};

const WORDS: TypeSet = TypeSet::between(CScalar::Int, CScalar::Ulong).up_to_lanes(1);
const WIDE: TypeSet = WORDS.union(TypeSet::between(CScalar::Float, CScalar::Double));
const ANY: TypeSet = WORDS.union(TypeSet::FLOATS).keeping_half();
const INT: TypePattern = ScalarOf(CScalar::Int);
const BOOL: TypePattern = ScalarOf(CScalar::Bool);

/// Builds the table. Each line under `twice` gives the rows `atomic_NAME` and `atom_NAME`. Each
/// line under `explicit` gives `atomic_NAME` and `atomic_NAME_explicit`, which also takes memory
/// orders and a scope. A line has the name, the types of `T`, the parameters, the result (under
/// `explicit` only; otherwise it is `T`) and the body.
macro_rules! rows {
    (
        twice { $($old:literal $types:ident [$($param:expr),*] $body:expr;)* }
        explicit {
            $($new:literal $new_types:ident [$($new_param:expr),*] $result:expr, $new_body:expr;)*
        }
        $($other:expr,)*
    ) => {&[
        $(
            row(concat!("atomic_", $old), $types, &[$($param),*], T, Whole($body)),
            row(concat!("atom_", $old), $types, &[$($param),*], T, Whole($body)),
        )*
        $(
            row(
                concat!("atomic_", $new),
                $new_types,
                &[$($new_param),*],
                $result,
                Whole($new_body),
            ),
            row(
                concat!("atomic_", $new, "_explicit"),
                $new_types,
                &[$($new_param,)* INT, OptionalInt, OptionalInt],
                $result,
                Whole($new_body),
            ),
        )*
        $($other,)*
    ]};
}

pub const BUILTINS: &[Builtin] = rows! {
    twice {
        "add" WORDS [AtomicPointer, T] |c| relaxed_atomic(c, Add, &[c.arg(1)]);
        "sub" WORDS [AtomicPointer, T] |c| relaxed_atomic(c, Add, &[-c.arg(1)]);
        "inc" WORDS [AtomicPointer] |c| relaxed_atomic(c, Add, &[element_constant(c, 1)]);
        "dec" WORDS [AtomicPointer] |c| relaxed_atomic(c, Add, &[element_constant(c, -1)]);
        "xchg" WIDE [AtomicPointer, T] |c| relaxed_atomic(c, Exchange, &[c.arg(1)]);
        "cmpxchg" WORDS [AtomicPointer, T, T]
            |c| relaxed_atomic(c, CompareExchange, &[c.arg(1), c.arg(2)]);
        "min" WORDS [AtomicPointer, T] |c| relaxed_atomic(c, SMin, &[c.arg(1)]);
        "max" WORDS [AtomicPointer, T] |c| relaxed_atomic(c, SMax, &[c.arg(1)]);
        "and" WORDS [AtomicPointer, T] |c| relaxed_atomic(c, And, &[c.arg(1)]);
        "or" WORDS [AtomicPointer, T] |c| relaxed_atomic(c, Or, &[c.arg(1)]);
        "xor" WORDS [AtomicPointer, T] |c| relaxed_atomic(c, Xor, &[c.arg(1)]);
    }
    explicit {
        "load" ANY [AtomicPointer] T, |c| ordered_atomic(c, 1, Load, &[]);
        "store" ANY [AtomicPointer, T] Void, |c| ordered_atomic(c, 2, Store, &[c.arg(1)]);
        "exchange" ANY [AtomicPointer, T] T, |c| ordered_atomic(c, 2, Exchange, &[c.arg(1)]);
        "fetch_add" ANY [AtomicPointer, T] T, |c| ordered_atomic(c, 2, Add, &[c.arg(1)]);
        "fetch_sub" ANY [AtomicPointer, T] T, |c| ordered_atomic(c, 2, Add, &[-c.arg(1)]);
        "fetch_min" ANY [AtomicPointer, T] T, |c| ordered_atomic(c, 2, SMin, &[c.arg(1)]);
        "fetch_max" ANY [AtomicPointer, T] T, |c| ordered_atomic(c, 2, SMax, &[c.arg(1)]);
        "fetch_and" WORDS [AtomicPointer, T] T, |c| ordered_atomic(c, 2, And, &[c.arg(1)]);
        "fetch_or" WORDS [AtomicPointer, T] T, |c| ordered_atomic(c, 2, Or, &[c.arg(1)]);
        "fetch_xor" WORDS [AtomicPointer, T] T, |c| ordered_atomic(c, 2, Xor, &[c.arg(1)]);
        "compare_exchange_strong" ANY [AtomicPointer, Writes(&T), T] BOOL, compare_exchange;
        "compare_exchange_weak" ANY [AtomicPointer, Writes(&T), T] BOOL, compare_exchange;
        "flag_test_and_set" WORDS [AtomicPointer] BOOL,
            |c| ordered_atomic(c, 1, Exchange, &[element_constant(c, 1)]);
        "flag_clear" WORDS [AtomicPointer] Void,
            |c| ordered_atomic(c, 1, Store, &[element_constant(c, 0)]);
    }
    row("atomic_init", ANY, &[Writes(&T), T], Void, Whole(init)),
    row("atomic_work_item_fence", TypeSet::NONE, &[INT, INT, INT], Void, Whole(work_item_fence)),
};

/// Returns a constant of the call's type `T`.
fn element_constant<'a>(call: &BuiltinCall<'a>, value: i64) -> Num<'a> {
    call.writer.constant(call.overload.element, value as u64)
}

/// Decodes a `memory_order` argument. An argument that is not constant gets the strongest order.
fn memory_order(argument: Num<'_>) -> MemoryOrder {
    match argument.as_constant() {
        Some(0) => MemoryOrder::Relaxed,
        Some(2) => MemoryOrder::Acquire,
        Some(3) => MemoryOrder::Release,
        Some(4) => MemoryOrder::AcquireRelease,
        _ => MemoryOrder::Sequential,
    }
}

/// Writes an atomic operation of OpenCL C 1.x.
fn relaxed_atomic<'a>(call: &BuiltinCall<'a>, op: AtomicOp, operands: &[Num<'a>]) -> Nums<'a> {
    atomic(call, op, MemoryOrder::Relaxed, MemoryScope::Device, operands)
}

/// Writes a C11 atomic operation. Its memory order, if given, is the argument at `order_index`.
fn ordered_atomic<'a>(
    call: &BuiltinCall<'a>,
    order_index: usize,
    op: AtomicOp,
    operands: &[Num<'a>],
) -> Nums<'a> {
    let order = call
        .args
        .get(order_index)
        .map_or(MemoryOrder::Sequential, |argument| memory_order(argument[0]));
    let scope_index = order_index + if op == CompareExchange { 2 } else { 1 };
    let scope = call
        .args
        .get(scope_index)
        .map_or(MemoryScope::Device, |argument| memory_scope(argument[0]));
    atomic(call, op, order, scope, operands)
}

/// Writes an atomic operation on the call's first argument. `op` is the form for signed integers.
fn atomic<'a>(
    call: &BuiltinCall<'a>,
    op: AtomicOp,
    order: MemoryOrder,
    scope: MemoryScope,
    operands: &[Num<'a>],
) -> Nums<'a> {
    let ty = call.overload.element;
    let op = match op {
        Add if ty.is_float() => FAdd,
        SMin if ty.is_float() => FMin,
        SMax if ty.is_float() => FMax,
        SMin if !ty.is_signed() => UMin,
        SMax if !ty.is_signed() => UMax,
        _ => op,
    };
    let is_local =
        matches!(call.overload.params[0], BuiltinType::Pointer { space: Space::Local, .. });
    let instruction =
        Op::Atomic { op, order, scope: if is_local { MemoryScope::Group } else { scope } };
    // The atomics that only move a float take its bits.
    let held = if op.takes(ty.ty()) { ty } else { ty.unsigned() };
    let operands = operands.iter().map(|operand| operand.reinterpret(held));
    let args: Nums<'a> = [call.arg(0)].into_iter().chain(operands).collect();
    if op == Store {
        call.writer.effect(instruction, &args);
        return Nums::new();
    }
    smallvec![call.writer.apply(instruction, &args, held).reinterpret(ty)]
}

fn compare_exchange<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [_object, expected_pointer, desired] = call.leading_args();
    let expected = expected_pointer.load(call.overload.element);
    let found = ordered_atomic(call, 3, CompareExchange, &[expected, desired])[0];
    let succeeded = found.bits().eq(expected.bits());
    (!succeeded).if_true(|| expected_pointer.store(found));
    smallvec![succeeded]
}

fn work_item_fence<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    fence(call, memory_order(call.arg(1)), memory_scope(call.arg(2)))
}

fn init<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [object, value] = call.leading_args();
    object.store(value);
    Nums::new()
}
