//! Helpers for those of clang's `__builtin_*` functions that OpenCL C has no function for. Source
//! code cannot spell these names: the parser chooses a row and converts the arguments.

use smallvec::smallvec;

use super::Implementation::{Inline, Whole};
use super::TypePattern::{AnyPointer, ScalarOf, T, Void, Writes};
use super::bits::reverse;
use super::integer::{mul_hi, rotate};
use super::{Builtin, BuiltinCall, BuiltinType, CScalar, Num, Nums, TypePattern, TypeSet, row};
use crate::ir::{Op, Unary};

const INTEGER: TypeSet = TypeSet::INTEGERS.up_to_lanes(1);
const WORD: TypeSet = TypeSet::between(CScalar::Uint, CScalar::Uint)
    .union(TypeSet::between(CScalar::Ulong, CScalar::Ulong));
const BOOL: TypePattern = ScalarOf(CScalar::Bool);
const SIZE: TypePattern = ScalarOf(CScalar::Ulong);
/// The parameters of an overflow check: each operand's bits and signedness, then a pointer to the
/// result.
const OVERFLOW: &[TypePattern] = &[T, BOOL, T, BOOL, AnyPointer];

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("clang.bswap", INTEGER, &[T], T, Inline(|a| reverse(a[0].bits(), 8))),
    row("clang.bitreverse", INTEGER, &[T], T, Inline(|a| a[0].unary(Unary::ReverseBits))),
    row("clang.rotate_right", INTEGER, &[T, T], T, Inline(|a| rotate(a[0].bits(), -a[1]))),
    row("clang.parity", INTEGER, &[T], T, Inline(|a| a[0].unary(Unary::CountOnes) & 1)),
    row("clang.ffs", INTEGER, &[T], T,
        Inline(|a| (a[0].unary(Unary::TrailingZeros) + 1).replace_if(a[0].eq(0), 0))),
    row("clang.clrsb", INTEGER, &[T], T,
        Inline(|a| (a[0] ^ sign_bits(a[0])).unary(Unary::LeadingZeros) - 1)),
    row("clang.addc", INTEGER, &[T, T, T, Writes(&T)], T, Whole(add_with_carry)),
    row("clang.subc", INTEGER, &[T, T, T, Writes(&T)], T, Whole(subtract_with_borrow)),
    row("clang.add_overflow", WORD.up_to_lanes(1), OVERFLOW, BOOL,
        Whole(|c| overflow(c, DoubleWord::add))),
    row("clang.sub_overflow", WORD.up_to_lanes(1), OVERFLOW, BOOL,
        Whole(|c| overflow(c, DoubleWord::subtract))),
    row("clang.mul_overflow", WORD.up_to_lanes(1), OVERFLOW, BOOL,
        Whole(|c| overflow(c, DoubleWord::multiply))),
    row("clang.memcpy", TypeSet::NONE, &[AnyPointer, AnyPointer, SIZE], Void, Whole(copy_bytes)),
    row("clang.memmove", TypeSet::NONE, &[AnyPointer, AnyPointer, SIZE, BOOL], Void,
        Whole(move_bytes)),
    row("clang.memset", TypeSet::NONE, &[AnyPointer, ScalarOf(CScalar::Uchar), SIZE], Void,
        Whole(|c| fill_bytes(c, |_| c.arg(1)))),
];

/// Returns all ones if the highest bit is set, and zero otherwise.
fn sign_bits(value: Num<'_>) -> Num<'_> {
    (value.reinterpret(value.ty.signed()) >> (value.ty.bits() - 1)).reinterpret(value.ty)
}

fn add_with_carry<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [a, b, carry_in, carry_out] = call.leading_args();
    let partial = a + b;
    let sum = partial + carry_in;
    carry_out.store((partial.lt(a) | sum.lt(partial)).cast(sum.ty));
    smallvec![sum]
}

fn subtract_with_borrow<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [a, b, borrow_in, borrow_out] = call.leading_args();
    let partial = a - b;
    borrow_out.store((a.lt(b) | partial.lt(borrow_in)).cast(partial.ty));
    smallvec![partial - borrow_in]
}

/// An integer of two unsigned words, in two's complement.
#[derive(Clone, Copy)]
struct DoubleWord<'a> {
    low: Num<'a>,
    high: Num<'a>,
}

impl<'a> DoubleWord<'a> {
    fn extend(low: Num<'a>, is_signed: Num<'a>) -> Self {
        Self { low, high: low.like(0).replace_if(is_signed, sign_bits(low)) }
    }

    fn add(self, other: Self) -> Self {
        let low = self.low + other.low;
        Self { low, high: self.high + other.high + low.lt(self.low).cast(low.ty) }
    }

    fn subtract(self, other: Self) -> Self {
        let borrow = self.low.lt(other.low).cast(self.low.ty);
        Self { low: self.low - other.low, high: self.high - other.high - borrow }
    }

    fn multiply(self, other: Self) -> Self {
        let high = mul_hi(self.low, other.low) + self.high * other.low + self.low * other.high;
        Self { low: self.low * other.low, high }
    }
}

/// Stores the exact result, truncated to the destination's type, and returns whether it overflowed.
fn overflow<'a>(
    call: &BuiltinCall<'a>,
    operation: fn(DoubleWord<'a>, DoubleWord<'a>) -> DoubleWord<'a>,
) -> Nums<'a> {
    let [a, a_is_signed, b, b_is_signed, result_pointer] = call.leading_args();
    let Some(&BuiltinType::Pointer { to: Some((stored_type, _)), .. }) =
        call.overload.params.last()
    else {
        unreachable!("the parser has checked that it points to an integer")
    };
    let exact = operation(DoubleWord::extend(a, a_is_signed), DoubleWord::extend(b, b_is_signed));
    let stored = exact.low.cast(stored_type);
    result_pointer.store(stored);
    let is_signed = call.writer.constant(CScalar::Bool, stored_type.is_signed().into());
    let kept = DoubleWord::extend(stored.cast(exact.low.ty), is_signed);
    smallvec![kept.low.ne(exact.low) | kept.high.ne(exact.high)]
}

fn copy_bytes<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [to, from, count] = call.leading_args();
    match count.as_constant() {
        // A single `Copy` lets the optimiser keep small objects in registers.
        Some(size @ 1..=256) => call.writer.effect(Op::Copy { size, align: 1 }, &[to, from]),
        _ => {
            fill_bytes(call, |index| from.advance(index, 1).load(CScalar::Uchar));
        }
    }
    Nums::new()
}

fn move_bytes<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [to, from, count, is_backwards] = call.leading_args();
    let move_one = |[step]: [Num<'a>; 1]| {
        let index = step.replace_if(is_backwards, count - step - 1);
        to.advance(index, 1).store(from.advance(index, 1).load(CScalar::Uchar));
        [step + 1]
    };
    call.writer.while_loop([count.like(0)], |[step]| step.lt(count), move_one);
    Nums::new()
}

/// Writes a loop that stores `byte_at(index)` to each byte of the call's destination.
fn fill_bytes<'a>(call: &BuiltinCall<'a>, byte_at: impl FnOnce(Num<'a>) -> Num<'a>) -> Nums<'a> {
    let [to, _, count] = call.leading_args();
    let fill_one = |[index]: [Num<'a>; 1]| {
        to.advance(index, 1).store(byte_at(index));
        [index + 1]
    };
    call.writer.while_loop([count.like(0)], |[index]| index.lt(count), fill_one);
    Nums::new()
}
