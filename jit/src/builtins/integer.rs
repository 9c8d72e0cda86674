//! The integer functions.

use super::Implementation::Inline;
use super::TypePattern::{DoubleWidth, T, Unsigned};
use super::{Builtin, CScalar, Num, TypeSet, convert, row};
use crate::ir::{Binary, Op, Unary};

const INTEGERS: TypeSet = TypeSet::INTEGERS;
const WORDS: TypeSet = TypeSet::between(CScalar::Int, CScalar::Uint);

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("abs", INTEGERS, &[T], Unsigned,
        Inline(|a| if a[0].ty.is_signed() { a[0].max(-a[0]) } else { a[0] })),
    row("abs_diff", INTEGERS, &[T, T], Unsigned, Inline(|a| a[0].max(a[1]) - a[0].min(a[1]))),
    row("add_sat", INTEGERS, &[T, T], T, Inline(|a| add_sat(a[0], a[1]))),
    row("sub_sat", INTEGERS, &[T, T], T, Inline(|a| sub_sat(a[0], a[1]))),
    row("mad_sat", INTEGERS, &[T, T, T], T, Inline(|a| mad_sat(a[0], a[1], a[2]))),
    row("hadd", INTEGERS, &[T, T], T, Inline(|a| (a[0] & a[1]) + ((a[0] ^ a[1]) >> 1))),
    row("rhadd", INTEGERS, &[T, T], T, Inline(|a| (a[0] | a[1]) - ((a[0] ^ a[1]) >> 1))),
    row("clz", INTEGERS, &[T], T, Inline(|a| a[0].unary(Unary::LeadingZeros))),
    row("ctz", INTEGERS, &[T], T, Inline(|a| a[0].unary(Unary::TrailingZeros))),
    row("popcount", INTEGERS, &[T], T, Inline(|a| a[0].unary(Unary::CountOnes))),
    row("mul_hi", INTEGERS, &[T, T], T, Inline(|a| mul_hi(a[0], a[1]))),
    row("mad_hi", INTEGERS, &[T, T, T], T, Inline(|a| mul_hi(a[0], a[1]) + a[2])),
    row("rotate", INTEGERS, &[T, T], T, Inline(|a| rotate(a[0].bits(), a[1]))),
    row("upsample", INTEGERS, &[T, Unsigned], DoubleWidth, Inline(|a| upsample(a[0], a[1]))),
    row("mul24", WORDS, &[T, T], T, Inline(|a| no_wrap_if_signed(Binary::Mul, a[0], a[1]))),
    row("mad24", WORDS, &[T, T, T], T, Inline(|a| mad24(a[0], a[1], a[2]))),
];

pub fn mul_hi<'a>(a: Num<'a>, b: impl super::num::NumOperand<'a>) -> Num<'a> {
    a.binary(Binary::SMulHigh, b)
}

/// Writes an operation of `mul24` or `mad24`, which promises not to wrap for signed types.
fn no_wrap_if_signed<'a>(op: Binary, a: Num<'a>, b: Num<'a>) -> Num<'a> {
    a.writer.apply(Op::Binary { op, no_wrap: a.ty.is_signed() }, &[a, b], a.ty)
}

fn mad24<'a>(a: Num<'a>, b: Num<'a>, c: Num<'a>) -> Num<'a> {
    no_wrap_if_signed(Binary::Add, no_wrap_if_signed(Binary::Mul, a, b), c)
}

pub fn rotate<'a>(bits: Num<'a>, count: Num<'a>) -> Num<'a> {
    let Some(known) = count.as_constant() else { return (bits << count) | (bits >> -count) };
    let width = u64::from(bits.ty.bits());
    (bits << (known % width)) | (bits >> (known.wrapping_neg() % width))
}

/// Returns the least value of the signed type if `sign` is negative, and the greatest otherwise.
fn limit_towards(sign: Num<'_>) -> Num<'_> {
    (sign >> (sign.ty.bits() - 1)) ^ sign.ty.range().1
}

pub fn add_sat<'a>(a: Num<'a>, b: Num<'a>) -> Num<'a> {
    if !a.ty.is_signed() {
        return a.min(!b) + b;
    }
    let sum = a + b;
    sum.replace_if(((sum ^ a) & (sum ^ b)).has_sign(), limit_towards(a))
}

fn sub_sat<'a>(a: Num<'a>, b: Num<'a>) -> Num<'a> {
    if !a.ty.is_signed() {
        return a.max(b) - b;
    }
    let difference = a - b;
    difference.replace_if(((a ^ b) & (a ^ difference)).has_sign(), limit_towards(a))
}

fn mad_sat<'a>(a: Num<'a>, b: Num<'a>, c: Num<'a>) -> Num<'a> {
    if a.ty < CScalar::Long {
        let wide = CScalar::integer(a.ty.bytes() * 2, a.ty.is_signed());
        return convert::convert_saturating(a.cast(wide) * b.cast(wide) + c.cast(wide), a.ty);
    }
    let low = a * b + c;
    let high = mul_hi(a, b) + low.bits().lt(c).cast(a.ty);
    if !a.ty.is_signed() {
        return low.replace_if(high.ne(0), u64::MAX);
    }
    let high = high + (c >> 63);
    low.replace_if(high.ne(low >> 63), limit_towards(high))
}

pub fn upsample<'a>(high: Num<'a>, low: Num<'a>) -> Num<'a> {
    let wide = CScalar::integer(high.ty.bytes() * 2, false);
    (high.cast(wide) << high.ty.bits()) | low.cast(wide)
}
