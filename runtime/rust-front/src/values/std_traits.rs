//! `Default`, `From`, `Clone`, `PartialOrd` and `Ord` on a device: for the standard library's
//! types, and the parts of what `#[device]` writes for a derive.
//!
//! Each but `Clone` is an [`Operator`]. `PartialOrd` emits an `Option<Ordering>`, and `Ord` an
//! `Ordering`. Both look through references to their operands.

use std::cmp::Ordering;
use std::num::FpCategory;

use petrary_jit::ir::{Binary, Compare, Type, Value, Values};

use crate::context::StagingContext;
use crate::types::layout::{LayoutKind, TypeLayout};
use crate::types::{DeviceType, Scalar};
use crate::values::aggregates::{array_from_fn, variant};
use crate::values::operators::{
    Operator, OperatorEmitter, StructuralEq, convert, less_or_equal, less_than, op,
};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, all, optional};

/// A type whose `clone` copies all its parts, as `#[derive(Clone)]` does.
pub trait CopyingClone {}

impl<T: ?Sized> CopyingClone for &T {}

impl<T: CopyingClone, const N: usize> CopyingClone for [T; N] {}

/// Which of the two traits of order is meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Partial,
    Total,
}

/// Implements `PartialOrd` and `Ord`. The expression sees the trait's marker type as `O`.
macro_rules! orders {
    ([$($part:ident)*] [$($more:tt)*] $ty:ty, $emit:expr) => {
        $crate::values::std_traits::orders!(@one PartialOrd Partial
            [$($part)*] [$($more)*] $ty, $emit);
        $crate::values::std_traits::orders!(@one Ord Total [$($part)*] [$($more)*] $ty, $emit);
    };
    (@one $name:ident $order:ident [$($part:ident)*] [$($more:tt)*] $ty:ty, $emit:expr) => {
        const _: () = {
            use $crate::values::operators::{Operator, op};
            use $crate::values::{place::RawPlace, raw::RawValue, std_traits::Order};

            type O = op::$name;

            impl<$($part: Operator<O, ()>,)* $($more)*> Operator<O, ()> for $ty {
                fn emit(cx: &$crate::StagingContext, left: RawPlace, right: RawValue)
                -> petrary_jit::ir::Values {
                    $emit(cx, Order::$order, left, right)
                }
            }
        };
    };
}
pub(crate) use orders;

/// Implements comparison and `Clone` for a number, or for an enum without fields.
macro_rules! like_a_number {
    ($ty:ty) => {
        impl $crate::values::operators::StructuralEq for $ty {}

        impl CopyingClone for $ty {}

        $crate::values::std_traits::orders!([] [] $ty, $crate::values::std_traits::number_order);
    };
}
pub(crate) use like_a_number;

like_a_number!(Ordering);
like_a_number!(FpCategory);

/// Implements comparison and `Clone` as their derives would, given the types of the fields of each
/// variant.
macro_rules! by_parts {
    ([$($part:ident)*] $ty:ty, [$([$($field:ident)*])*]) => {
        impl<$($part: $crate::values::operators::StructuralEq),*>
            $crate::values::operators::StructuralEq for $ty {}

        impl<$($part: CopyingClone),*> CopyingClone for $ty {}

        $crate::values::std_traits::orders!([$($part)*] [] $ty, |cx, order, left, right| {
            let fields: &[&[$crate::values::operators::OperatorEmitter]] =
                &[$(&[$(<$field as Operator<O, ()>>::emit),*]),*];
            $crate::values::std_traits::derived_order(cx, order, left, right, fields)
        });
    };
}
pub(crate) use by_parts;

by_parts!([T] Option<T>, [[] [T]]);
by_parts!([T E] Result<T, E>, [[T] [E]]);

orders!([T] [] [T], |cx, order, left, right| sequence_order(cx, order, left, right, T::emit));
orders!([T] [const N: usize] [T; N], |cx, order, left, right| {
    sequence_order(cx, order, left, right, T::emit)
});
orders!([] [T: Operator<O, ()> + ?Sized] &T, |cx, _, left, right| T::emit(cx, left, right));
orders!([] [T: Operator<O, ()> + ?Sized] &mut T, |cx, _, left, right| T::emit(cx, left, right));

impl StructuralEq for std::convert::Infallible {}

fn operands(cx: &StagingContext, left: RawPlace, right: RawValue) -> [RawPlace; 2] {
    [left, RawPlace::temporary(cx, right)].map(|operand| operand.autoderef(cx))
}

/// Emits the `Ordering` of two numbers, given which is less.
pub(crate) fn ordering(cx: &StagingContext, is_less: Value, is_greater: Value) -> Value {
    let mut ir = cx.ir();
    let [less, greater] = [is_less, is_greater].map(|truth| ir.resize(truth, Type::I32, false));
    ir.binary(Binary::Sub, greater, less)
}

pub(crate) fn number_order(
    cx: &StagingContext,
    order: Order,
    left: RawPlace,
    right: RawValue,
) -> Values {
    let [left, right] = operands(cx, left, right).map(|operand| operand.load(cx));
    let is_signed = left.layout.is_signed();
    let [a, b] = [left, right].map(RawValue::operand);
    let is_greater = less_than(cx, is_signed, b, a);
    let ordering = ordering(cx, less_than(cx, is_signed, a, b), is_greater);
    if order == Order::Total {
        return ordering.into_values();
    }
    if !cx.operands().ty(a).is_float() {
        return [cx.ir().bool(true), ordering].into_values();
    }
    let is_at_most = less_or_equal(cx, is_signed, a, b);
    let is_ordered = cx.ir().binary(Binary::Or, is_at_most, is_greater);
    optional(cx, is_ordered, &[ordering])
}

/// A comparison of two values part by part, which ends at the first parts that are not equal.
struct Lexicographic<'a> {
    cx: &'a StagingContext,
    order: Order,
    exit: petrary_jit::ir::Label,
}

impl<'a> Lexicographic<'a> {
    fn begin(cx: &'a StagingContext, order: Order) -> Self {
        Self { cx, order, exit: cx.ir().begin_block() }
    }

    fn compare(&self, emit: OperatorEmitter, left: RawPlace, right: &RawPlace) {
        self.end_unless_equal(&emit(self.cx, left, right.load(self.cx)));
    }

    fn end_unless_equal(&self, outcome: &[Value]) {
        let cx = self.cx;
        let (&ordering, is_some) = outcome.split_last().expect("it ends with an `Ordering`");
        let is_equal = cx.ir().compare_imm(Compare::Eq, ordering, 0);
        let goes_on = all(cx, is_some.iter().copied().chain([is_equal]));
        cx.if_then(cx.not(goes_on), || cx.ir().break_to(self.exit, outcome));
    }

    fn end(self) -> Values {
        let mut ir = self.cx.ir();
        let equal = [ir.bool(true), ir.int(Type::I32, 0)];
        ir.end(if self.order == Order::Total { &equal[1..] } else { &equal })
    }
}

/// Emits the derived order of a struct, a tuple or an enum. `fields` has the emitters for the
/// fields of each variant, and a struct counts as one variant.
pub fn derived_order(
    cx: &StagingContext,
    order: Order,
    left: RawPlace,
    right: RawValue,
    fields: &[&[OperatorEmitter]],
) -> Values {
    let [left, right] = operands(cx, left, right);
    let comparison = Lexicographic::begin(cx, order);
    let compare_fields = |left: &RawPlace, right: &RawPlace, emitters: &[OperatorEmitter]| {
        for (index, &emit) in emitters.iter().enumerate() {
            comparison.compare(emit, left.field_at(cx, index), &right.field_at(cx, index));
        }
    };
    if left.layout.variants().is_empty() {
        compare_fields(&left, &right, fields[0]);
        return comparison.end();
    }
    let other = right.discriminant(cx).load(cx);
    comparison.end_unless_equal(&number_order(cx, order, left.discriminant(cx), other));
    for (index, emitters) in fields.iter().enumerate().filter(|(_, own)| !own.is_empty()) {
        cx.if_then(left.is_variant(cx, index), || {
            compare_fields(&left.variant(cx, index), &right.variant(cx, index), emitters)
        });
    }
    comparison.end()
}

/// Emits the order of two arrays or slices, given that of their elements.
fn sequence_order(
    cx: &StagingContext,
    order: Order,
    left: RawPlace,
    right: RawValue,
    element: OperatorEmitter,
) -> Values {
    let [left, right] = operands(cx, left, right);
    let comparison = Lexicographic::begin(cx, order);
    if let LayoutKind::Array(_, len) = left.layout.kind
        && !left.layout.is_large_array()
    {
        for index in 0..len {
            let [a, b] = [&left, &right].map(|side| side.element(cx, cx.usize(index), false));
            comparison.compare(element, a, &b);
        }
        return comparison.end();
    }
    let lens = [&left, &right].map(|side| side.len(cx));
    let common = cx.ir().binary(Binary::UMin, lens[0], lens[1]);
    cx.count_to(common, |index| {
        let [a, b] = [&left, &right].map(|side| side.element_unchecked(cx, index));
        comparison.compare(element, a, &b);
    });
    let [left_len, right_len] = lens.map(RawValue::usize);
    comparison.end_unless_equal(&number_order(
        cx,
        order,
        RawPlace::temporary(cx, left_len),
        right_len,
    ));
    comparison.end()
}

/// Implements `Default` for a type whose default value is all zeros.
macro_rules! default_of_zeros {
    ([$($generics:tt)*] $ty:ty) => {
        impl<$($generics)*> Operator<op::Default, ()> for $ty {
            fn emit(cx: &$crate::StagingContext, _: $crate::RawPlace,
                _: $crate::values::raw::RawValue)
            -> petrary_jit::ir::Values {
                $crate::values::raw::zeros(cx, &Self::device_layout())
            }
        }
    };
}
pub(crate) use default_of_zeros;

default_of_zeros!([T: DeviceType] Option<T>);
default_of_zeros!([T: DeviceType] &[T]);

/// Implements `Default` for a tuple.
macro_rules! default_by_parts {
    ([$($part:ident)*] $ty:ty) => {
        const _: () = {
            use $crate::values::operators::{Operator, op};

            impl<$($part: DeviceType + Operator<op::Default, ()>),*> Operator<op::Default, ()>
                for $ty
            {
                fn emit(cx: &StagingContext, _: RawPlace, _: RawValue) -> petrary_jit::ir::Values {
                    let layout = Self::device_layout();
                    $crate::values::std_traits::derived_default(cx, &layout, 0, &[$($part::emit),*])
                }
            }
        };
    };
}
pub(crate) use default_by_parts;

impl<T: DeviceType + Operator<op::Default, ()>, const N: usize> Operator<op::Default, ()>
    for [T; N]
{
    fn emit(cx: &StagingContext, _: RawPlace, _: RawValue) -> Values {
        array_from_fn(cx, Self::device_layout(), N as u64, &|_| default_value(cx, T::emit))
    }
}

/// Calls a type's `Default`, which has no use for an operator's operands.
pub(crate) fn default_value(cx: &StagingContext, emit: OperatorEmitter) -> Values {
    emit(cx, RawPlace::temporary(cx, RawValue::unit()), RawValue::unit())
}

/// Emits the derived default of a struct or a tuple, or of an enum with this default variant.
pub fn derived_default(
    cx: &StagingContext,
    layout: &TypeLayout,
    default_variant: usize,
    fields: &[OperatorEmitter],
) -> Values {
    let values: Values = fields.iter().flat_map(|&emit| default_value(cx, emit)).collect();
    if layout.variants().is_empty() {
        values
    } else {
        variant(cx, layout, default_variant, &values)
    }
}

/// Between scalars, `From` exists only where it equals a lossless cast.
#[diagnostic::do_not_recommend]
impl<T: Scalar, Source: Scalar> Operator<op::From, Source> for T {
    fn emit(cx: &StagingContext, source: RawPlace, _: RawValue) -> Values {
        convert(cx, source.load(cx), T::DEVICE_OPERAND, T::DEVICE_SIGNED).into_values()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Operator<op::From, Source>, Source> Operator<op::Into, T> for Source {
    fn emit(cx: &StagingContext, source: RawPlace, nothing: RawValue) -> Values {
        T::emit(cx, source, nothing)
    }
}

/// Calls a conversion, which takes its source as the left operand.
pub(crate) fn converted(cx: &StagingContext, emit: OperatorEmitter, source: RawValue) -> Values {
    emit(cx, RawPlace::temporary(cx, source), RawValue::unit())
}
