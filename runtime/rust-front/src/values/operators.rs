//! Rust's operators and casts, with the meaning that they have in a release build.

use petrary_jit::ir::{Binary, Compare, Conversion, FaultKind, Type, Unary, Value, Values};

use crate::context::StagingContext;
use crate::types::layout::{LayoutKind, LayoutOf};
use crate::types::{DeviceType, Scalar};
use crate::values::handles::{ErasedValue, PlaceHandle, ValueHandle};
use crate::values::operand::{Operand, OperandType};
use crate::values::place::RawPlace;
use crate::values::projection::Overload;
use crate::values::raw::{IntoValues, RawValue, all};
use crate::values::typed::{TypeToken, TypedPlace, TypedValue, coerce, never};

/// The device's implementation of the operator `O`, or of another of the standard library's traits.
/// rustc has already checked that the host has one for these types.
#[diagnostic::on_unimplemented(
    message = "a device cannot apply this operator or trait to `{Self}`",
    note = "put `#[device]` on the impl, or before the `#[derive]` that makes it. A type parameter \
         may need the bound `petrary::Scalar`"
)]
pub trait Operator<O, Right: ?Sized> {
    fn emit(cx: &StagingContext, left: RawPlace, right: RawValue) -> Values;

    /// For `Deref`: describes the impl.
    fn overload() -> Overload {
        never()
    }

    /// For `Ord`: returns whether the type has an inherent method that hides this one of the trait.
    fn has_inherent(_method: &str) -> bool {
        false
    }
}

pub type OperatorEmitter = fn(&StagingContext, RawPlace, RawValue) -> Values;

/// A number, or a reference to one.
pub trait NumericOperand: StructuralEq + DeviceType {}

impl<T: NumericOperand> NumericOperand for &T {}

impl<T: NumericOperand> NumericOperand for &mut T {}

/// A type whose `==` compares all its parts, as `#[derive(PartialEq)]` does.
pub trait StructuralEq {}

impl<T: StructuralEq + ?Sized> StructuralEq for &T {}

impl<T: StructuralEq + ?Sized> StructuralEq for &mut T {}

impl<T: StructuralEq, const N: usize> StructuralEq for [T; N] {}

impl<T: StructuralEq> StructuralEq for [T] {}

/// Emits a unary or binary operator. The context comes last, because evaluating it sets the
/// operator's source position, which the operands would overwrite.
pub fn operate<O, A: Operator<O, B> + DeviceType, B: DeviceType, R>(
    _: O,
    _: TypeToken<R>,
    a: TypedValue<A>,
    b: TypedValue<B>,
    cx: &StagingContext,
) -> TypedValue<R> {
    TypedValue::of(apply(cx, A::emit, a.erased(), b.erased()))
}

fn apply(
    cx: &StagingContext,
    emit: OperatorEmitter,
    a: ErasedValue,
    b: ErasedValue,
) -> ValueHandle {
    ValueHandle::new(emit(cx, RawPlace::temporary(cx, a.raw()), b.raw()))
}

/// Emits a compound assignment such as `place += value`. As in Rust, the right side is evaluated
/// first for primitive numbers, and the left side first for other types, such as `f16`.
#[inline(never)]
pub fn assign<'a, O, A: Operator<O, B> + DeviceType, B: DeviceType>(
    _: O,
    place: &dyn Fn() -> TypedPlace<A>,
    value: &dyn Fn() -> TypedValue<B>,
    cx: &dyn Fn() -> &'a StagingContext,
) -> (TypeToken<A>, TypeToken<B>) {
    let target;
    let operand;
    if are_primitive([A::device_layout, B::device_layout]) {
        operand = value();
        target = place();
    } else {
        target = place();
        operand = value();
    }
    update(cx(), A::emit, target.handle, operand.erased());
    Default::default()
}

fn are_primitive(layouts: [LayoutOf; 2]) -> bool {
    layouts.into_iter().all(|layout| match layout().kind {
        LayoutKind::Number(ty, _) => !ty.is_narrow_float() && layout().variants().is_empty(),
        LayoutKind::Int128 { .. } => true,
        _ => false,
    })
}

fn update(cx: &StagingContext, emit: OperatorEmitter, target: PlaceHandle, operand: ErasedValue) {
    emit(cx, target.raw().for_writing(cx), operand.raw());
}

pub fn invert(value: TypedValue<bool>, cx: &StagingContext) -> TypedValue<bool> {
    TypedValue::new(cx.not(value.condition()))
}

impl TypedValue<bool> {
    pub(crate) fn condition(self) -> Value {
        self.handle.values()[0]
    }
}

/// Loads two numbers through any references. Returns whether the first is signed, and both values.
fn load_operands(cx: &StagingContext, left: RawPlace, right: RawValue) -> (bool, Operand, Operand) {
    let [left, right] =
        [left, RawPlace::temporary(cx, right)].map(|operand| operand.autoderef(cx).load(cx));
    (left.layout.is_signed(), left.operand(), right.operand())
}

/// The operators, each named after its trait or its comparison method.
pub mod op {
    use super::*;

    macro_rules! operator {
        (
            $name:ident for $bound:ident, [$($right:ident)?] $ty:ty,
            |$cx:ident, $a:ident, $b:pat_param| $emit:expr
        ) => {
            pub struct $name;

            impl $name {
                fn emit($cx: &StagingContext, $a: RawPlace, $b: RawValue) -> Values {
                    IntoValues::into_values($emit)
                }
            }

            #[diagnostic::do_not_recommend]
            impl<A: $bound + ?Sized $(, $right: $bound + ?Sized)?> Operator<$name, $ty> for A {
                fn emit(cx: &StagingContext, left: RawPlace, right: RawValue) -> Values {
                    $name::emit(cx, left, right)
                }
            }
        };
    }

    macro_rules! binary {
        ($($name:ident $(, $assign:ident)? = $emit:expr;)*) => {$(
            operator!($name for NumericOperand, [B] B, |cx, a, b| {
                let (is_signed, a, b) = load_operands(cx, a, b);
                $emit(cx, is_signed, a, b)
            });
            binary!(@assign $($assign)? = $emit);
        )*};
        (@assign = $emit:expr) => {};
        (@assign $name:ident = $emit:expr) => {
            operator!($name for NumericOperand, [B] B, |cx, a, b| {
                let b = RawPlace::temporary(cx, b).autoderef(cx).load(cx).operand();
                a.update(cx, |old| $emit(cx, a.layout.is_signed(), old, b))
            });
        };
    }
    binary! {
        Add, AddAssign = arithmetic(Binary::Add, Binary::FAdd);
        Sub, SubAssign = arithmetic(Binary::Sub, Binary::FSub);
        Mul, MulAssign = product;
        Div, DivAssign = quotient;
        Rem, RemAssign = remainder;
        BitAnd, BitAndAssign = arithmetic(Binary::And, Binary::And);
        BitOr, BitOrAssign = arithmetic(Binary::Or, Binary::Or);
        BitXor, BitXorAssign = arithmetic(Binary::Xor, Binary::Xor);
        Shl, ShlAssign = |cx, _, a, b| shift(cx, Binary::Shl, a, b);
        Shr, ShrAssign = shift_right;
    }

    macro_rules! comparisons {
        ($($name:ident: is_reversed = $is_reversed:literal, or_equal = $or_equal:literal;)*) => {$(
            pub struct $name;

            #[diagnostic::do_not_recommend]
            impl<A: Operator<PartialOrd, ()>, B> Operator<$name, B> for A {
                fn emit(cx: &StagingContext, left: RawPlace, right: RawValue) -> Values {
                    let test = OrderTest { is_reversed: $is_reversed, or_equal: $or_equal };
                    test.emit(cx, A::emit, left, right).into_values()
                }
            }
        )*};
    }
    comparisons! {
        Lt: is_reversed = false, or_equal = false;
        Le: is_reversed = false, or_equal = true;
        Gt: is_reversed = true, or_equal = false;
        Ge: is_reversed = true, or_equal = true;
    }

    pub struct Default;
    pub struct Deref;
    pub struct DerefMut;
    pub struct From;
    pub struct Index;
    pub struct IndexMut;
    pub struct Into;
    pub struct Ord;
    pub struct PartialOrd;
    pub struct TryFrom;

    operator!(
        PartialEq for StructuralEq, [B] B, |cx, a, b| equal(cx, a, RawPlace::temporary(cx, b))
    );
    operator!(
        Neg for NumericOperand, [] (), |cx, a, _| negate(cx, a.autoderef(cx).load(cx).operand())
    );
    operator!(
        Not for NumericOperand, [] (), |cx, a, _| complement(cx, a.autoderef(cx).load(cx).operand())
    );
}

/// One of `<`, `<=`, `>` and `>=`.
#[derive(Clone, Copy)]
pub(crate) struct OrderTest {
    pub is_reversed: bool,
    pub or_equal: bool,
}

impl OrderTest {
    /// Emits the test, given the operands' `PartialOrd`.
    pub(crate) fn emit(
        self,
        cx: &StagingContext,
        partial_cmp: OperatorEmitter,
        left: RawPlace,
        right: RawValue,
    ) -> Value {
        let compared = left.layout.behind_references();
        if compared.id != right.layout.behind_references().id {
            cx.report_error("a device cannot run the impl of `PartialOrd` for these two types");
            return all(cx, []);
        }
        if compared.operand_type().is_some() && compared.variants().is_empty() {
            let (is_signed, a, b) = load_operands(cx, left, right);
            let compare = if self.or_equal { less_or_equal } else { less_than };
            let (low, high) = if self.is_reversed { (b, a) } else { (a, b) };
            return compare(cx, is_signed, low, high);
        }
        let outcome = partial_cmp(cx, left, right);
        let zero = cx.ir().int(Type::I32, 0);
        let (low, high) = if self.is_reversed { (zero, outcome[1]) } else { (outcome[1], zero) };
        let holds =
            cx.ir().compare(if self.or_equal { Compare::SLe } else { Compare::SLt }, low, high);
        all(cx, [outcome[0], holds])
    }
}

/// Picks one of three choices by the operand's type: unsigned or `bool`, signed, or float.
fn by_kind<Choice: Copy>(
    cx: &StagingContext,
    is_signed: bool,
    operand: Operand,
    choices: [Choice; 3],
) -> Choice {
    choices[if cx.operands().ty(operand).is_float() { 2 } else { is_signed.into() }]
}

fn arithmetic(
    int: Binary,
    float: Binary,
) -> impl Fn(&StagingContext, bool, Operand, Operand) -> Operand {
    move |cx, is_signed, a, b| {
        let op = by_kind(cx, is_signed, a, [int, int, float]);
        cx.operands().binary(op, a, b)
    }
}

/// Emits the sum of two integers or floats.
pub(crate) fn add(cx: &StagingContext, a: Operand, b: Operand) -> Operand {
    arithmetic(Binary::Add, Binary::FAdd)(cx, false, a, b)
}

fn product(cx: &StagingContext, is_signed: bool, a: Operand, b: Operand) -> Operand {
    cx.operands().multiply(is_signed, a, b)
}

pub(crate) fn quotient(cx: &StagingContext, is_signed: bool, a: Operand, b: Operand) -> Operand {
    divide(cx, by_kind(cx, is_signed, a, [Binary::UDiv, Binary::SDiv, Binary::FDiv]), a, b)
}

pub(crate) fn remainder(cx: &StagingContext, is_signed: bool, a: Operand, b: Operand) -> Operand {
    match by_kind(cx, is_signed, a, [Some(Binary::URem), Some(Binary::SRem), None]) {
        Some(op) => divide(cx, op, a, b),
        None => cx.call_builtin("fmod", &[a.single(), b.single()]).into(),
    }
}

/// Emits a division or remainder, with a fault wherever Rust panics even in a release build.
fn divide(cx: &StagingContext, op: Binary, a: Operand, b: Operand) -> Operand {
    let known = cx.operands().as_constant(b);
    let ty = cx.operands().ty(a);
    if !ty.is_float() && known.is_none_or(|bits| bits == 0) {
        let is_zero = cx.operands().compare_imm(Compare::Eq, b, 0);
        cx.fault_if(is_zero, FaultKind::DivisionByZero);
    }
    if matches!(op, Binary::SDiv | Binary::SRem) && known.is_none_or(|bits| bits == ty.mask()) {
        cx.fault_if(division_overflows(cx, a, b), FaultKind::DivisionOverflow);
    }
    cx.operands().binary(op, a, b)
}

/// Emits the test for `MIN / -1`, on signed integers.
pub(crate) fn division_overflows(cx: &StagingContext, a: Operand, b: Operand) -> Value {
    let lowest = 1 << (cx.operands().ty(a).bits() - 1);
    let is_equal = |(operand, bits)| cx.operands().compare_imm(Compare::Eq, operand, bits);
    all(cx, [(a, lowest), (b, u128::MAX)].map(is_equal))
}

pub(crate) fn shift(cx: &StagingContext, op: Binary, a: Operand, count: Operand) -> Operand {
    let mut ir = cx.operands();
    let count = ir.resize(count, ir.ty(a), false);
    ir.binary(op, a, count)
}

pub(crate) fn shift_right(
    cx: &StagingContext,
    is_signed: bool,
    a: Operand,
    count: Operand,
) -> Operand {
    shift(cx, if is_signed { Binary::SShr } else { Binary::UShr }, a, count)
}

pub(crate) fn less_than(cx: &StagingContext, is_signed: bool, a: Operand, b: Operand) -> Value {
    compare(cx, by_kind(cx, is_signed, a, [Compare::ULt, Compare::SLt, Compare::FLt]), a, b)
}

pub(crate) fn less_or_equal(cx: &StagingContext, is_signed: bool, a: Operand, b: Operand) -> Value {
    compare(cx, by_kind(cx, is_signed, a, [Compare::ULe, Compare::SLe, Compare::FLe]), a, b)
}

fn compare(cx: &StagingContext, op: Compare, a: Operand, b: Operand) -> Value {
    let mut ir = cx.operands();
    // The IR has no ordered comparison of bools.
    let ty = if ir.ty(a) == Type::Bool.into() { Type::I32.into() } else { ir.ty(a) };
    let [a, b] = [a, b].map(|operand| ir.resize(operand, ty, false));
    ir.compare(op, a, b)
}

/// Emits `a == b` part by part, through any references.
pub(crate) fn equal(cx: &StagingContext, a: RawPlace, b: RawPlace) -> Value {
    let [a, b] = [a, b].map(|place| place.autoderef(cx));
    if a.layout.id != b.layout.id && (a.layout.element().is_none() || b.layout.element().is_none())
    {
        cx.report_error(
            "a device cannot run the impl of `PartialEq` that compares these two types",
        );
        return all(cx, []);
    }
    let equal_at = |index| equal(cx, a.element(cx, index, false), b.element(cx, index, false));
    match &a.layout.kind {
        LayoutKind::Number(..) | LayoutKind::Int128 { .. } => {
            let [a, b] = [&a, &b].map(|place| place.load(cx).operand());
            compare(cx, by_kind(cx, false, a, [Compare::Eq, Compare::Eq, Compare::FEq]), a, b)
        }
        LayoutKind::Record(_) if !a.layout.variants().is_empty() => {
            let mut conditions = vec![equal(cx, a.discriminant(cx), b.discriminant(cx))];
            for index in 0..a.layout.variants().len() {
                let is_active = a.is_variant(cx, index);
                if cx.as_constant(is_active) != Some(0) {
                    let is_equal = equal(cx, a.variant(cx, index), b.variant(cx, index));
                    let is_other = cx.not(is_active);
                    conditions.push(cx.ir().binary(Binary::Or, is_other, is_equal));
                }
            }
            all(cx, conditions)
        }
        LayoutKind::Record(fields) => {
            let equal_field = |index| equal(cx, a.field_at(cx, index), b.field_at(cx, index));
            all(cx, (0..fields.len()).map(equal_field))
        }
        LayoutKind::Array(_, len) if !a.layout.is_large_array() && a.layout.id == b.layout.id => {
            all(cx, (0..*len).map(|index| equal_at(cx.usize(index))))
        }
        _ => {
            let exit = cx.ir().begin_block();
            let [no, yes] = [false, true].map(|truth| cx.ir().bool(truth));
            let require = |holds| cx.if_then(cx.not(holds), || cx.ir().break_to(exit, &[no]));
            require(compare(cx, Compare::Eq, a.len(cx).into(), b.len(cx).into()));
            cx.count_to(a.len(cx), |index| require(equal_at(index)));
            cx.ir().end(&[yes])[0]
        }
    }
}

pub(crate) fn negate(cx: &StagingContext, a: Operand) -> Operand {
    let mut ir = cx.operands();
    let ty = ir.ty(a);
    let zero = ir.constant(ty, 0);
    if ty.is_float() { ir.unary(Unary::FNeg, a) } else { ir.binary(Binary::Sub, zero, a) }
}

pub(crate) fn complement(cx: &StagingContext, a: Operand) -> Operand {
    cx.operands().unary(Unary::Not, a)
}

#[diagnostic::on_unimplemented(
    message = "a device cannot cast to `{Self}`",
    note = "it casts to floats and to integers, and has no raw pointers"
)]
pub trait CastTarget: DeviceType {}

#[diagnostic::do_not_recommend]
impl<T: Scalar> CastTarget for T {}

impl<T: DeviceType> CastTarget for &[T] {}

impl<T: DeviceType> CastTarget for &mut [T] {}

/// Emits `value as To`.
pub fn cast<From: DeviceType, To: CastTarget>(
    _: TypeToken<To>,
    value: TypedValue<From>,
    cx: &StagingContext,
) -> TypedValue<To> {
    TypedValue::of(cast_value(cx, value.erased(), To::device_layout))
}

fn cast_value(cx: &StagingContext, value: ErasedValue, to: LayoutOf) -> ValueHandle {
    let value = value.raw();
    let to = to();
    ValueHandle::new(match to.operand_type() {
        Some(number) => {
            // An enum whose variants are written with empty brackets can be cast too.
            let value = RawPlace::temporary(cx, value).discriminant(cx).load(cx);
            convert(cx, value, number, to.is_signed()).into_values()
        }
        None => coerce(cx, value, &to),
    })
}

/// Converts a number to another type, as `as` does.
pub(crate) fn convert(
    cx: &StagingContext,
    value: RawValue,
    to: OperandType,
    to_signed: bool,
) -> Operand {
    let is_signed = value.layout.is_signed();
    let value = value.operand();
    let mut ir = cx.operands();
    match (ir.ty(value).is_float(), to) {
        (true, OperandType::Single(to)) if to.is_float() => {
            ir.0.convert(Conversion::FloatResize, value.single(), to).into()
        }
        (false, OperandType::Single(to)) if to.is_float() => {
            ir.int_to_float(value, is_signed, to).into()
        }
        (true, _) => ir.float_to_int(value.single(), to, to_signed),
        (false, _) => ir.resize(value, to, is_signed),
    }
}
