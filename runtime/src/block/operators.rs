//! Rust's operators and casts, with the meaning that they have in a release build.

use petrary_jit::ir::{Binary, Compare, Conversion, FaultKind, Type, Unary, Value, Values};

use super::context::Context;
use super::item::{IntoValues, Item, all};
use super::shape::Kind;
use super::spot::Spot;
use super::types::{Scalar, Staged};
use super::value::{Place, Ty, Val, coerce};

/// The device's implementation of the operator `O`. rustc has already checked that the host has one
/// for these types.
#[diagnostic::on_unimplemented(
    message = "a device cannot apply this operator to `{Self}`",
    note = "put `#[device]` on the operator's impl; for `==`, or before the type's \
         `#[derive(PartialEq)]`. A type parameter may need the bound `petrary::Scalar`"
)]
pub trait Operator<O, Right> {
    fn write(cx: &Context, left: Spot, right: Item) -> Values;
}

/// A number, or a reference to one.
pub trait Operand: Structural + Staged {}

impl<T: Operand> Operand for &T {}

impl<T: Operand> Operand for &mut T {}

/// A type whose `==` compares all its parts, as `#[derive(PartialEq)]` does.
pub trait Structural {}

impl<T: Structural + ?Sized> Structural for &T {}

impl<T: Structural + ?Sized> Structural for &mut T {}

impl<T: Structural, const N: usize> Structural for [T; N] {}

impl<T: Structural> Structural for [T] {}

impl<T: Structural> Structural for Option<T> {}

/// Emits a unary or binary operator. The context comes last, because evaluating it sets the
/// operator's source position, which the operands would overwrite.
pub fn operate<O, A: Operator<O, B> + Staged, B: Staged, R>(
    _: O,
    ty: Ty<R>,
    a: Val<A>,
    b: Val<B>,
    cx: &Context,
) -> Val<R> {
    ty.of(A::write(cx, Spot::temporary(cx, a.into_item()), b.into_item()))
}

/// Emits a compound assignment such as `place += value`. As in Rust, the right side is evaluated
/// first for numbers, and the left side first for other types.
pub fn assign<'a, O, A: Operator<O, B> + Staged, B: Staged>(
    _: O,
    place: impl FnOnce() -> Place<A>,
    value: impl FnOnce() -> Val<B>,
    cx: impl FnOnce() -> &'a Context,
) -> (Ty<A>, Ty<B>) {
    let are_numbers = [A::device_shape(), B::device_shape()]
        .iter()
        .all(|shape| matches!(shape.kind, Kind::Number(..)));
    let (place, value) = if are_numbers {
        let value = value();
        (place(), value)
    } else {
        (place(), value())
    };
    A::write(cx(), place.spot, value.into_item());
    Default::default()
}

pub fn invert(value: Val<bool>, cx: &Context) -> Val<bool> {
    Val::new(cx.not(value.values[0]))
}

/// Loads two numbers through any references. Returns whether the first is signed, and both values.
fn numbers(cx: &Context, left: Spot, right: Item) -> (bool, Value, Value) {
    let [left, right] =
        [left, Spot::temporary(cx, right)].map(|operand| operand.peeled(cx).load(cx));
    (left.shape.is_signed(), left.one(), right.one())
}

/// The operators, each named after its trait or its comparison method.
pub mod op {
    use super::*;

    macro_rules! operator {
        ($name:ident for $bound:ident, [$($right:ident)?] $ty:ty, |$cx:ident, $a:ident, $b:pat_param| $write:expr) => {
            pub struct $name;

            #[diagnostic::do_not_recommend]
            impl<A: $bound $(, $right: $bound)?> Operator<$name, $ty> for A {
                fn write($cx: &Context, $a: Spot, $b: Item) -> Values {
                    IntoValues::into_values($write)
                }
            }
        };
    }

    macro_rules! binary {
        ($($name:ident $(, $assign:ident)? = $write:expr;)*) => {$(
            operator!($name for Operand, [B] B, |cx, a, b| {
                let (is_signed, a, b) = numbers(cx, a, b);
                $write(cx, is_signed, a, b)
            });
            binary!(@assign $($assign)? = $write);
        )*};
        (@assign = $write:expr) => {};
        (@assign $name:ident = $write:expr) => {
            operator!($name for Operand, [B] B, |cx, a, b| {
                let b = Spot::temporary(cx, b).peeled(cx).load(cx).one();
                a.update(cx, |old| $write(cx, a.shape.is_signed(), old, b))
            });
        };
    }
    binary! {
        Add, AddAssign = plain(Binary::Add, Binary::FAdd);
        Sub, SubAssign = plain(Binary::Sub, Binary::FSub);
        Mul, MulAssign = plain(Binary::Mul, Binary::FMul);
        Div, DivAssign = quotient;
        Rem, RemAssign = remainder;
        BitAnd, BitAndAssign = plain(Binary::And, Binary::And);
        BitOr, BitOrAssign = plain(Binary::Or, Binary::Or);
        BitXor, BitXorAssign = plain(Binary::Xor, Binary::Xor);
        Shl, ShlAssign = |cx, _, a, b| shift(cx, Binary::Shl, a, b);
        Shr, ShrAssign = shift_right;
        Lt = below;
        Le = at_most;
        Gt = |cx, is_signed, a, b| below(cx, is_signed, b, a);
        Ge = |cx, is_signed, a, b| at_most(cx, is_signed, b, a);
    }
    operator!(PartialEq for Structural, [B] B, |cx, a, b| equal(cx, a, Spot::temporary(cx, b)));
    operator!(Neg for Operand, [] (), |cx, a, _| negated(cx, a.peeled(cx).load(cx).one()));
    operator!(Not for Operand, [] (), |cx, a, _| cx.not(a.peeled(cx).load(cx).one()));
}

fn is_float(cx: &Context, value: Value) -> bool {
    cx.ir().ty(value).is_float()
}

/// Picks one of three choices by the value's type: unsigned or `bool`, signed, or float.
fn by_kind<Choice: Copy>(
    cx: &Context,
    is_signed: bool,
    value: Value,
    choices: [Choice; 3],
) -> Choice {
    choices[if is_float(cx, value) { 2 } else { is_signed.into() }]
}

fn plain(int: Binary, float: Binary) -> impl Fn(&Context, bool, Value, Value) -> Value {
    move |cx, is_signed, a, b| {
        let op = by_kind(cx, is_signed, a, [int, int, float]);
        cx.ir().binary(op, a, b)
    }
}

pub(super) fn quotient(cx: &Context, is_signed: bool, a: Value, b: Value) -> Value {
    divide(cx, by_kind(cx, is_signed, a, [Binary::UDiv, Binary::SDiv, Binary::FDiv]), a, b)
}

pub(super) fn remainder(cx: &Context, is_signed: bool, a: Value, b: Value) -> Value {
    match by_kind(cx, is_signed, a, [Some(Binary::URem), Some(Binary::SRem), None]) {
        Some(op) => divide(cx, op, a, b),
        None => cx.call_builtin("fmod", &[a, b]),
    }
}

/// Emits a division or remainder, with a fault wherever Rust panics even in a release build.
fn divide(cx: &Context, op: Binary, a: Value, b: Value) -> Value {
    let known = cx.known(b);
    let ty = cx.ir().ty(a);
    if ty.is_int() && known.is_none_or(|bits| bits == 0) {
        let is_zero = cx.ir().compare_imm(Compare::Eq, b, 0);
        cx.fault_if(is_zero, FaultKind::DivisionByZero);
    }
    if matches!(op, Binary::SDiv | Binary::SRem) && known.is_none_or(|bits| bits == ty.mask()) {
        cx.fault_if(division_overflows(cx, a, b), FaultKind::DivisionOverflow);
    }
    cx.ir().binary(op, a, b)
}

/// Emits the test for `MIN / -1`, on signed integers.
pub(super) fn division_overflows(cx: &Context, a: Value, b: Value) -> Value {
    let lowest = 1 << (cx.ir().ty(a).bits() - 1);
    all(
        cx,
        [(a, lowest), (b, u64::MAX)]
            .map(|(value, bits)| cx.ir().compare_imm(Compare::Eq, value, bits)),
    )
}

pub(super) fn shift(cx: &Context, op: Binary, a: Value, count: Value) -> Value {
    let mut ir = cx.ir();
    let ty = ir.ty(a);
    let count = ir.resize(count, ty, false);
    ir.binary(op, a, count)
}

pub(super) fn shift_right(cx: &Context, is_signed: bool, a: Value, count: Value) -> Value {
    shift(cx, if is_signed { Binary::SShr } else { Binary::UShr }, a, count)
}

pub(super) fn below(cx: &Context, is_signed: bool, a: Value, b: Value) -> Value {
    compare(cx, by_kind(cx, is_signed, a, [Compare::ULt, Compare::SLt, Compare::FLt]), a, b)
}

pub(super) fn at_most(cx: &Context, is_signed: bool, a: Value, b: Value) -> Value {
    compare(cx, by_kind(cx, is_signed, a, [Compare::ULe, Compare::SLe, Compare::FLe]), a, b)
}

fn compare(cx: &Context, op: Compare, a: Value, b: Value) -> Value {
    let mut ir = cx.ir();
    // The IR has no ordered comparison of bools.
    let ty = if ir.ty(a) == Type::Bool { Type::I32 } else { ir.ty(a) };
    let [a, b] = [a, b].map(|operand| ir.resize(operand, ty, false));
    ir.compare(op, a, b)
}

/// Emits `a == b` part by part, through any references.
pub(super) fn equal(cx: &Context, a: Spot, b: Spot) -> Value {
    let [a, b] = [a, b].map(|spot| spot.peeled(cx));
    if a.shape.id != b.shape.id && (a.shape.element().is_none() || b.shape.element().is_none()) {
        cx.refuse("a device cannot run the impl of `PartialEq` that compares these two types");
        return all(cx, []);
    }
    let at = |index| equal(cx, a.element(cx, index, false), b.element(cx, index, false));
    match &a.shape.kind {
        Kind::Number(ty, _) => compare(
            cx,
            if ty.is_float() { Compare::FEq } else { Compare::Eq },
            a.load(cx).one(),
            b.load(cx).one(),
        ),
        Kind::Record(fields) => {
            let parts = fields
                .iter()
                .filter_map(|field| a.field(cx, field.name).zip(b.field(cx, field.name)));
            all(cx, parts.map(|(a, b)| equal(cx, a, b)))
        }
        Kind::Array(_, len) if !a.shape.is_bulk() && a.shape.id == b.shape.id => {
            all(cx, (0..*len).map(|index| at(cx.size(index))))
        }
        _ => {
            let exit = cx.ir().begin_block();
            let [no, yes] = [false, true].map(|truth| cx.ir().bool(truth));
            let demand = |holds| cx.when(cx.not(holds), || cx.ir().break_to(exit, &[no]));
            demand(compare(cx, Compare::Eq, a.len(cx), b.len(cx)));
            cx.count_to(a.len(cx), |index| demand(at(index)));
            cx.ir().end(&[yes])[0]
        }
    }
}

pub(super) fn negated(cx: &Context, a: Value) -> Value {
    let mut ir = cx.ir();
    let ty = ir.ty(a);
    let zero = ir.constant(ty, 0);
    if ty.is_float() { ir.unary(Unary::FNeg, a) } else { ir.binary(Binary::Sub, zero, a) }
}

#[diagnostic::on_unimplemented(
    message = "a device cannot cast to `{Self}`",
    note = "it casts to floats and to integers of up to 64 bits, and has no raw pointers"
)]
pub trait CastTarget: Staged {}

#[diagnostic::do_not_recommend]
impl<T: Scalar> CastTarget for T {}

impl<T: Staged> CastTarget for &[T] {}

impl<T: Staged> CastTarget for &mut [T] {}

/// Emits `value as To`.
pub fn cast<From: Staged, To: CastTarget>(ty: Ty<To>, value: Val<From>, cx: &Context) -> Val<To> {
    let value = value.into_item();
    let to = To::device_shape();
    match to.kind {
        Kind::Number(number, _) => Val::new(convert(cx, value, number, to.is_signed())),
        _ => ty.of(coerce(cx, value, &to)),
    }
}

/// Converts a number to another type, as `as` does.
pub(super) fn convert(cx: &Context, value: Item, to: Type, to_signed: bool) -> Value {
    use Conversion::*;
    let is_signed = value.shape.is_signed();
    let value = value.one();
    let mut ir = cx.ir();
    let from = ir.ty(value);
    match (from.is_float(), to.is_float()) {
        (true, true) => ir.convert(FloatResize, value, to),
        (true, false) => {
            ir.convert(if to_signed { FloatToSigned } else { FloatToUnsigned }, value, to)
        }
        (false, false) => ir.resize(value, to, is_signed),
        (false, true) => {
            let int = ir.resize(value, from.as_int(), false);
            ir.convert(if is_signed { SignedToFloat } else { UnsignedToFloat }, int, to)
        }
    }
}
