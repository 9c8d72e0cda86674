//! The helper with which `printf` sends a string that is not one of the program's constants. See
//! [`crate::print`].

use smallvec::smallvec;

use super::Implementation::Whole;
use super::TypePattern::{AnyPointer, ScalarOf};
use super::{Builtin, BuiltinCall, CScalar, Num, Nums, TypeSet, row};
use crate::ir::{Compare, Op};

pub const BUILTINS: &[Builtin] = &[row(
    "printf.string",
    TypeSet::NONE,
    &[AnyPointer, ScalarOf(CScalar::Ulong)],
    ScalarOf(CScalar::Long),
    Whole(send_string),
)];

/// Sends a string in pieces of 8 bytes, up to the byte limit in the second argument, and returns
/// the index of the last piece.
fn send_string<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let writer = call.writer;
    let [string, limit] = call.leading_args();
    let is_null = writer.builder().compare_imm(Compare::Eq, string.value, 0);
    let is_null = writer.num(is_null, CScalar::Bool);
    let limit = limit.replace_if(is_null, 0);
    let zero = limit.like(0);

    let take_byte = |[index, word, piece, _]: [Num<'a>; 4]| {
        let load = || [string.advance(index, 1).load(CScalar::Uchar).cast(CScalar::Ulong)];
        let [byte] = index.lt(limit).compute_if_true([zero], load);
        let word = word | (byte << ((index & 7) * 8));
        let send =
            || [zero, writer.apply(Op::Print, &[piece, word], CScalar::Int).cast(CScalar::Long)];
        let [word, piece] = (byte.eq(0) | (index & 7).eq(7)).compute_if_true([word, piece], send);
        [index + 1, word, piece, byte]
    };
    let first_word = zero.replace_if(is_null, u64::from_le_bytes(*b"(null)\0\0"));
    let start = [zero, first_word, zero.cast(CScalar::Long), zero.like(1)];
    let [_, _, piece, _] =
        writer.while_loop(start, |[_, _, piece, byte]| byte.ne(0) & piece.ge(0), take_byte);
    smallvec![piece]
}
