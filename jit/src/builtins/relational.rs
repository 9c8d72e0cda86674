//! The relational functions: comparisons, classification of floats, and selection.

use smallvec::smallvec;

use super::Implementation::{Inline, Whole};
use super::TypePattern::{Comparison, ScalarOf, SelectMask, T};
use super::{Builtin, BuiltinCall, CScalar, Num, Nums, TypeSet, row};
use crate::ir::Binary;

/// A `half` stays one, since widening it may lose the sign of a NaN.
const FLOATS: TypeSet = TypeSet::FLOATS.keeping_half();

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("isequal", FLOATS, &[T, T], Comparison, Inline(|a| a[0].eq(a[1]))),
    row("isnotequal", FLOATS, &[T, T], Comparison, Inline(|a| a[0].ne(a[1]))),
    row("isgreater", FLOATS, &[T, T], Comparison, Inline(|a| a[0].gt(a[1]))),
    row("isgreaterequal", FLOATS, &[T, T], Comparison, Inline(|a| a[0].ge(a[1]))),
    row("isless", FLOATS, &[T, T], Comparison, Inline(|a| a[0].lt(a[1]))),
    row("islessequal", FLOATS, &[T, T], Comparison, Inline(|a| a[0].le(a[1]))),
    row("islessgreater", FLOATS, &[T, T], Comparison, Inline(|a| a[0].lt(a[1]) | a[0].gt(a[1]))),
    row("isfinite", FLOATS, &[T], Comparison, Inline(|a| a[0].is_finite())),
    row("isinf", FLOATS, &[T], Comparison, Inline(|a| a[0].is_infinite())),
    row("isnan", FLOATS, &[T], Comparison, Inline(|a| a[0].is_nan())),
    row("isnormal", FLOATS, &[T], Comparison,
        Inline(|a| a[0].is_finite() & a[0].exponent_field().ne(0))),
    row("isordered", FLOATS, &[T, T], Comparison, Inline(|a| !(a[0].is_nan() | a[1].is_nan()))),
    row("isunordered", FLOATS, &[T, T], Comparison, Inline(|a| a[0].is_nan() | a[1].is_nan())),
    row("signbit", FLOATS, &[T], Comparison, Inline(|a| a[0].has_sign())),
    row("any", TypeSet::INTEGERS, &[T], ScalarOf(CScalar::Int),
        Whole(|c| combine_signs(c, Binary::Or))),
    row("all", TypeSet::INTEGERS, &[T], ScalarOf(CScalar::Int),
        Whole(|c| combine_signs(c, Binary::And))),
    row("bitselect", TypeSet::BITS, &[T, T, T], T, Inline(|a| bitselect(a[0], a[1], a[2]))),
    row("select", TypeSet::BITS, &[T, T, SelectMask], T, Whole(select)),
];

/// Implements `any` and `all`: combines the lanes with `op`, and returns the sign bit.
fn combine_signs<'a>(call: &BuiltinCall<'a>, op: Binary) -> Nums<'a> {
    smallvec![
        call.args[0][1..].iter().fold(call.arg(0), |all, &lane| all.binary(op, lane)).has_sign()
    ]
}

fn bitselect<'a>(a: Num<'a>, b: Num<'a>, mask: Num<'a>) -> Num<'a> {
    (a.bits() ^ ((a.bits() ^ b.bits()) & mask.bits())).reinterpret(a.ty)
}

fn select<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [a, b, selectors] = [0, 1, 2].map(|index| &call.args[index]);
    let picks_b = |selector: Num<'a>| {
        if a.len() == 1 { selector.cast(CScalar::Bool) } else { selector.has_sign() }
    };
    (0..a.len()).map(|lane| a[lane].replace_if(picks_b(selectors[lane]), b[lane])).collect()
}
