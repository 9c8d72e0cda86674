//! The types of other crates, each behind a feature. The orphan rule keeps users from adding them.
//!
//! Their methods are written here from their mathematical definitions. Those crates may order the
//! operations differently, often by the host's vector instructions, so last bits may differ.

#[cfg(feature = "num-complex")]
mod complex;
#[cfg(feature = "glam")]
mod glam_types;
#[cfg(feature = "glam")]
mod matrices;
#[cfg(feature = "glam")]
mod quaternions;
#[cfg(feature = "glam")]
pub(crate) mod vectors;

use std::ops::{Add, Div, Mul, Sub};

use petrary_jit::ir::Values;

use crate::context::StagingContext;
use crate::types::Scalar;
use crate::values::operators::{Operator, OperatorEmitter, op};
use crate::values::place::RawPlace;
use crate::values::raw::RawValue;

/// The traits that hold the methods, for expanded code to import.
pub mod tables {
    #[cfg(feature = "num-complex")]
    pub use super::complex::tables::*;
    #[cfg(feature = "glam")]
    pub use super::{matrices::tables::*, quaternions::tables::*, vectors::tables::*};
}

/// A number that can be a component.
pub trait Component:
    Scalar
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
}

impl<T> Component for T where
    T: Scalar
        + Default
        + PartialOrd
        + Add<Output = T>
        + Sub<Output = T>
        + Mul<Output = T>
        + Div<Output = T>
{
}

/// Applies the numbers' operator `O` to each component. An operand that is a number goes with every
/// component of the other.
fn componentwise<O>(cx: &StagingContext, left: RawPlace, right: RawValue) -> Values
where
    i32: Operator<O, i32>,
{
    let right = RawPlace::temporary(cx, right).autoderef(cx);
    each_component(cx, <i32 as Operator<O, i32>>::emit, &left.autoderef(cx), &right)
}

/// The emitters of numbers' operators go by their operands' layouts, so one serves all types.
fn each_component(
    cx: &StagingContext,
    emit: OperatorEmitter,
    left: &RawPlace,
    right: &RawPlace,
) -> Values {
    let count = left.layout.fields().len().max(right.layout.fields().len());
    if count == 0 {
        return emit(cx, left.clone(), right.load(cx));
    }
    let part = |whole: &RawPlace, index| {
        if whole.layout.fields().is_empty() { whole.clone() } else { whole.field_at(cx, index) }
    };
    (0..count)
        .flat_map(|index| each_component(cx, emit, &part(left, index), &part(right, index)))
        .collect()
}

fn negated(cx: &StagingContext, operand: RawPlace, nothing: RawValue) -> Values {
    let nothing = RawPlace::temporary(cx, nothing);
    each_component(cx, <i32 as Operator<op::Neg, ()>>::emit, &operand.autoderef(cx), &nothing)
}

/// Implements an operator for two types and for references to them, and its assignment if one is
/// named. The emitter looks through references.
macro_rules! operator {
    ([$($generics:tt)*] $left:ty, $name:ident $(/ $assign:ident)?, $right:ty = $emit:expr) => {
        operator!(@one [$($generics)*] $left, $name, $right = $emit);
        operator!(@one [$($generics)*] $left, $name, &$right = $emit);
        operator!(@one [$($generics)*] &$left, $name, $right = $emit);
        operator!(@one [$($generics)*] &$left, $name, &$right = $emit);
        operator!(@assign [$($generics)*] $left, $name $(/ $assign)?, $right);
    };
    (@assign $generics:tt $left:ty, $name:ident, $right:ty) => {};
    (@assign $generics:tt $left:ty, $name:ident / $assign:ident, $right:ty) => {
        operator!(@one $generics $left, $assign, $right =
            super::assigned::<op::$name, $left, $right>);
        operator!(@one $generics $left, $assign, &$right =
            super::assigned::<op::$name, $left, $right>);
    };
    (@one [$($generics:tt)*] $left:ty, $name:ident, $right:ty = $emit:expr) => {
        impl<$($generics)*> $crate::values::operators::Operator<op::$name, $right> for $left {
            #[inline]
            fn emit(
                cx: &$crate::StagingContext,
                left: $crate::RawPlace,
                right: $crate::values::raw::RawValue,
            ) -> petrary_jit::ir::Values {
                $emit(cx, left, right)
            }
        }
    };
}
use operator;

/// Expands to the operator's emitter that calls a `#[built_in]` function.
macro_rules! by_function {
    ($name:ident $(<$($argument:ty),*>)?) => {
        |cx, left, right| $name::on_device $(::<$($argument),*>)? (&()).operate(cx, left, right)
    };
}
use by_function;

/// Emits a compound assignment by way of its operator.
fn assigned<O, Left: Operator<O, Right>, Right>(
    cx: &StagingContext,
    target: RawPlace,
    right: RawValue,
) -> Values {
    let target = target.report_bounds_faults(cx);
    target.store(cx, &Left::emit(cx, target.clone(), right));
    Values::new()
}

/// Implements what all these types have in common, given their fields, which lie in order.
macro_rules! record_type {
    (
        [$($generics:tt)*] $ty:ty { $($field:ident),* }: $part:ty, $new:expr
    ) => {
        impl<$($generics)*> $crate::DeviceType for $ty {
            fn device_layout() -> $crate::TypeLayout {
                let mut offsets = (0..).step_by(size_of::<$part>());
                let mut next = || offsets.next().unwrap_or_default();
                let layout: $crate::LayoutOf = <$part as $crate::DeviceType>::device_layout;
                $crate::TypeLayout::structure::<Self>(&[$((stringify!($field), layout, next())),*])
            }

            fn device_write(&self, to: &mut $crate::ScalarBits) {
                $(self.$field.device_write(to);)*
            }
        }

        impl<$($generics)*> $crate::Data for $ty {
            fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
                $(let $field = <$part as $crate::Data>::device_read(from);)*
                $new($($field),*)
            }
        }

        impl<$($generics)*> $crate::values::operators::StructuralEq for $ty {}

        impl<$($generics)*> $crate::values::std_traits::CopyingClone for $ty {}

        impl<$($generics)*> $crate::methods::Summed for $ty {
            const ADD: $crate::values::operators::OperatorEmitter = super::componentwise::<op::Add>;
        }

        operator!(@one [$($generics)*] $ty, Default, () = |cx, _, _| {
            <$ty>::default().device_constant(cx).load(cx).values
        });
        operator!(@one [$($generics)*] $ty, Neg, () = super::negated);
        operator!(@one [$($generics)*] &$ty, Neg, () = super::negated);
        operator!([$($generics)*] $ty, Add / AddAssign, $ty = super::componentwise::<op::Add>);
        operator!([$($generics)*] $ty, Sub / SubAssign, $ty = super::componentwise::<op::Sub>);
    };
}
use record_type;
