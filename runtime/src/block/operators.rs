//! Rust's operators and casts, with the meaning that they have in a release build.
//!
//! Each has the bound that Rust gives the operator, so it takes the same types. The context comes last, since it carries
//! the operator's position, which writing the operands would change.

use std::ops::*;

use petrary_jit::ir::{Binary, Compare, Conversion, FaultKind, Type, Unary, Value};

use super::context::Context;
use super::value::{Scalar, Val, by_kind, is_signed};

macro_rules! arithmetic {
    ($($name:ident: $bound:ident, $assign:ident: $assign_bound:ident = $write:expr;)*) => {$(
        pub fn $name<T: Scalar + $bound<Output = T>>(a: Val<T>, b: Val<T>, cx: &Context) -> Val<T> {
            Val::new($write(a, b, cx))
        }

        pub fn $assign<T: Scalar + $assign_bound>(a: Val<T>, b: Val<T>, cx: &Context) -> Val<T> {
            Val::new($write(a, b, cx))
        }
    )*};
}
arithmetic! {
    add: Add, add_assign: AddAssign = plain(Binary::Add, Binary::FAdd);
    sub: Sub, sub_assign: SubAssign = plain(Binary::Sub, Binary::FSub);
    mul: Mul, mul_assign: MulAssign = plain(Binary::Mul, Binary::FMul);
    div: Div, div_assign: DivAssign = quotient;
    rem: Rem, rem_assign: RemAssign = remainder;
    bitand: BitAnd, bitand_assign: BitAndAssign = plain(Binary::And, Binary::And);
    bitor: BitOr, bitor_assign: BitOrAssign = plain(Binary::Or, Binary::Or);
    bitxor: BitXor, bitxor_assign: BitXorAssign = plain(Binary::Xor, Binary::Xor);
}

fn plain<T: Scalar>(int: Binary, float: Binary) -> impl Fn(Val<T>, Val<T>, &Context) -> Value {
    move |a, b, cx| cx.ir().binary(by_kind::<T, _>(int, int, float), a.value, b.value)
}

pub(super) fn quotient<T: Scalar>(a: Val<T>, b: Val<T>, cx: &Context) -> Value {
    divide(by_kind::<T, _>(Binary::UDiv, Binary::SDiv, Binary::FDiv), a, b, cx)
}

pub(super) fn remainder<T: Scalar>(a: Val<T>, b: Val<T>, cx: &Context) -> Value {
    match by_kind::<T, _>(Some(Binary::URem), Some(Binary::SRem), None) {
        Some(op) => divide(op, a, b, cx),
        None => cx.call_builtin("fmod", &[a.value, b.value]),
    }
}

/// Where Rust panics in any build, this faults.
fn divide<T: Scalar>(op: Binary, a: Val<T>, b: Val<T>, cx: &Context) -> Value {
    let ty = T::DEVICE_TYPE;
    let known = cx.ir().function.as_constant(b.value);
    if ty.is_int() && known.is_none_or(|bits| bits == 0) {
        let is_zero = cx.ir().compare_imm(Compare::Eq, b.value, 0);
        cx.fault_if(is_zero, FaultKind::DivisionByZero);
    }
    if is_signed::<T>() && known.is_none_or(|bits| bits == ty.mask()) {
        let is_lowest = cx.ir().compare_imm(Compare::Eq, a.value, 1 << (ty.bits() - 1));
        let is_minus_one = cx.ir().compare_imm(Compare::Eq, b.value, u64::MAX);
        let overflows = cx.ir().binary(Binary::And, is_lowest, is_minus_one);
        cx.fault_if(overflows, FaultKind::DivisionOverflow);
    }
    cx.ir().binary(op, a.value, b.value)
}

macro_rules! shifts {
    ($($name:ident: [$($bound:tt)*] = $unsigned:ident, $signed:ident;)*) => {$(
        pub fn $name<T: Scalar + $($bound)*, U: Scalar>(a: Val<T>, count: Val<U>, cx: &Context) -> Val<T> {
            Val::new(shift::<T>(Binary::$unsigned, Binary::$signed, a.value, count.value, cx))
        }
    )*};
}
shifts! {
    shl: [Shl<U>] = Shl, Shl;
    shl_assign: [ShlAssign<U>] = Shl, Shl;
    shr: [Shr<U>] = UShr, SShr;
    shr_assign: [ShrAssign<U>] = UShr, SShr;
}

pub(super) fn shift<T: Scalar>(unsigned: Binary, signed: Binary, a: Value, count: Value, cx: &Context) -> Value {
    let mut ir = cx.ir();
    let count = ir.resize(count, T::DEVICE_TYPE, false);
    ir.binary(if is_signed::<T>() { signed } else { unsigned }, a, count)
}

macro_rules! comparisons {
    ($($name:ident: $bound:ident = |$a:ident, $b:ident| $left:ident [$unsigned:ident, $signed:ident, $float:ident] $right:ident;)*) => {$(
        pub fn $name<T: Scalar + $bound>($a: Val<T>, $b: Val<T>, cx: &Context) -> Val<bool> {
            compare(by_kind::<T, _>(Compare::$unsigned, Compare::$signed, Compare::$float), $left, $right, cx)
        }
    )*};
}
comparisons! {
    eq: PartialEq = |a, b| a [Eq, Eq, FEq] b;
    ne: PartialEq = |a, b| a [Ne, Ne, FNe] b;
    lt: PartialOrd = |a, b| a [ULt, SLt, FLt] b;
    le: PartialOrd = |a, b| a [ULe, SLe, FLe] b;
    gt: PartialOrd = |a, b| b [ULt, SLt, FLt] a;
    ge: PartialOrd = |a, b| b [ULe, SLe, FLe] a;
}

fn compare<T: Scalar>(op: Compare, a: Val<T>, b: Val<T>, cx: &Context) -> Val<bool> {
    let mut ir = cx.ir();
    // The IR gives bools no order.
    let ty = if T::DEVICE_TYPE == Type::Bool { Type::I32 } else { T::DEVICE_TYPE };
    let [a, b] = [a, b].map(|operand| ir.resize(operand.value, ty, false));
    Val::new(ir.compare(op, a, b))
}

pub fn neg<T: Scalar + Neg<Output = T>>(a: Val<T>, cx: &Context) -> Val<T> {
    Val::new(negated(a.value, cx))
}

pub(super) fn negated(a: Value, cx: &Context) -> Value {
    let mut ir = cx.ir();
    let ty = ir.ty(a);
    let zero = ir.constant(ty, 0);
    if ty.is_float() { ir.unary(Unary::FNeg, a) } else { ir.binary(Binary::Sub, zero, a) }
}

pub fn not<T: Scalar + Not<Output = T>>(a: Val<T>, cx: &Context) -> Val<T> {
    Val::new(cx.ir().unary(Unary::Not, a.value))
}

#[diagnostic::on_unimplemented(
    message = "a device cannot cast to `{Self}`",
    note = "it casts to floats and to integers of up to 64 bits; for a `bool`, compare with zero"
)]
pub trait CastTarget: Scalar {}

#[diagnostic::do_not_recommend]
impl<T: Scalar + Add> CastTarget for T {}

/// `a as To`
pub fn cast<From: Scalar, To: CastTarget>(a: Val<From>, cx: &Context) -> Val<To> {
    convert(a, cx)
}

pub(super) fn convert<From: Scalar, To: Scalar>(a: Val<From>, cx: &Context) -> Val<To> {
    use Conversion::*;
    let (mut ir, from, to) = (cx.ir(), From::DEVICE_TYPE, To::DEVICE_TYPE);
    Val::new(match (from.is_float(), to.is_float()) {
        (true, _) => ir.convert(by_kind::<To, _>(FloatToUnsigned, FloatToSigned, FloatResize), a.value, to),
        (false, false) => ir.resize(a.value, to, is_signed::<From>()),
        (false, true) => {
            let int = ir.resize(a.value, from.as_int(), false);
            ir.convert(if is_signed::<From>() { SignedToFloat } else { UnsignedToFloat }, int, to)
        }
    })
}
