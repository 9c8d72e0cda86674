//! Patterns. Every part of a place is safe to read whether or not the rest matches, so matching
//! needs no branches.

use std::ops::Deref;

use petrary_jit::ir::{Binary, Compare, Type, Value, Values};

use crate::context::StagingContext;
use crate::types::enums::VariantShape;
use crate::types::layout::{LayoutKind, TypeLayout};
use crate::values::handles::{ErasedValue, PlaceHandle, ValueHandle};
use crate::values::operators::{equal, less_or_equal, less_than};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, all, select};
use crate::values::typed::{TypeToken, TypedPlace, TypedValue, never};

/// A pattern, which rustc has already checked against its type.
pub enum RustPattern<'a> {
    Wildcard,
    /// A name: its index, its explicit binding mode, and the subpattern after its `@`.
    Binding(usize, Option<BindingMode>, &'a Self),
    /// `&pattern`
    Reference(&'a Self),
    /// The patterns of some fields, and whether those are all.
    Fields(&'a [(&'a str, Self)], bool),
    /// A tuple or array pattern: the parts before a `..`, the `..` itself, and the parts after it.
    Sequence(&'a [Self], Option<&'a Self>, &'a [Self]),
    /// A struct or a variant: its name, and the pattern of its fields.
    Named(&'a str, &'a Self),
    Equal(PatternConstant),
    /// A range: its start, its end, and whether the end is included.
    Range(Option<PatternConstant>, Option<PatternConstant>, bool),
    Or(&'a [Self]),
}

/// A literal or constant in a pattern. The macros know no types, so they give a float in each
/// format.
pub enum PatternConstant {
    /// The bits of an integer, in two's complement.
    Int(u128),
    Float(f32, f64),
    Constant(ErasedValue),
}

/// How a name is bound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BindingMode {
    Move,
    Ref,
    RefMut,
}

/// The outcome of testing a pattern.
pub struct PatternMatch {
    holds: Value,
    /// The value that is bound to the first name. Those of the others follow it.
    first_bound: ValueHandle,
}

impl PatternMatch {
    pub fn holds(&self) -> TypedValue<bool> {
        TypedValue::new(self.holds)
    }

    pub fn bound<T>(&self, name: usize, _: TypeToken<T>) -> TypedValue<T> {
        TypedValue::of(self.first_bound.later(name))
    }
}

impl<T: ?Sized> TypedPlace<T> {
    pub fn matches(
        self,
        pattern: &RustPattern<'_>,
        names: usize,
        cx: &StagingContext,
    ) -> PatternMatch {
        match_place(cx, self.handle, pattern, names)
    }
}

fn match_place(
    cx: &StagingContext,
    place: PlaceHandle,
    pattern: &RustPattern<'_>,
    names: usize,
) -> PatternMatch {
    let mut bound = vec![Values::new(); names];
    let holds = pattern.test(cx, place.raw(), BindingMode::Move, &mut bound);
    let first_bound = ValueHandle::new(Values::new()).later(1);
    for values in bound {
        ValueHandle::new(values);
    }
    PatternMatch { holds, first_bound }
}

/// The type that a constant in a pattern is compared with, and the constant's own. Method lookup
/// removes references from the first until the two can be the same, which gives a generic enum's
/// variant its arguments.
pub struct ComparedTypes<Tested: ?Sized, Constant>(pub TypeToken<Tested>, pub TypeToken<Constant>);

impl<T> ComparedTypes<T, T> {
    pub fn unify(&self) {}
}

macro_rules! through_references {
    ($($reference:ty),*) => {$(
        impl<T: ?Sized, Constant> Deref for ComparedTypes<$reference, Constant> {
            type Target = ComparedTypes<T, Constant>;

            fn deref(&self) -> &Self::Target {
                never()
            }
        }
    )*};
}
through_references!(&T, &mut T);

impl RustPattern<'_> {
    /// Emits the test, stores the bindings in `bound`, and returns whether the pattern matches.
    /// `mode` is the default binding mode.
    fn test(
        &self,
        cx: &StagingContext,
        place: RawPlace,
        mode: BindingMode,
        bound: &mut [Values],
    ) -> Value {
        let dereferences =
            !matches!(self, Self::Wildcard | Self::Binding(..) | Self::Reference(_) | Self::Or(_));
        if dereferences && let Some((target, is_mutable)) = place.dereference(cx) {
            let mode = if is_mutable && mode != BindingMode::Ref {
                BindingMode::RefMut
            } else {
                BindingMode::Ref
            };
            return self.test(cx, target, mode, bound);
        }
        let field = |name: &str| place.field(cx, name).expect("rustc found the field");
        match self {
            Self::Wildcard => all(cx, []),
            Self::Binding(name, explicit_mode, inner) => {
                bound[*name] = match explicit_mode.unwrap_or(mode) {
                    BindingMode::Move => place.load(cx).values,
                    by_reference => place.clone().borrow(cx, by_reference == BindingMode::RefMut),
                };
                inner.test(cx, place, mode, bound)
            }
            Self::Reference(inner) => inner.test(
                cx,
                place.dereference(cx).expect("it is a reference").0,
                BindingMode::Move,
                bound,
            ),
            Self::Fields(fields, _) => {
                all(cx, fields.iter().map(|(name, inner)| inner.test(cx, field(name), mode, bound)))
            }
            Self::Sequence(front, rest, back) if place.layout.element().is_some() => {
                test_elements(cx, &place, front, *rest, back, mode, bound)
            }
            Self::Sequence(front, _, back) => {
                let fields = place.layout.fields();
                let pairs =
                    front.iter().zip(fields).chain(back.iter().rev().zip(fields.iter().rev()));
                all(cx, pairs.map(|(inner, part)| inner.test(cx, field(part.name), mode, bound)))
            }
            Self::Named(_, fields) if place.layout.variants().is_empty() => {
                fields.test(cx, place, mode, bound)
            }
            Self::Named(name, fields) => {
                let index = fields.variant_index(cx, name, &place.layout);
                let is_variant = place.is_variant(cx, index);
                all(cx, [is_variant, fields.test(cx, place.variant(cx, index), mode, bound)])
            }
            Self::Equal(other) => {
                equal(cx, RawPlace::temporary(cx, other.to_value(cx, &place.layout)), place)
            }
            Self::Range(low, high, includes_end) => {
                let value = place.load(cx).operand();
                let is_signed = place.layout.is_signed();
                let bound_value = |end: &PatternConstant| end.to_value(cx, &place.layout).operand();
                let low = low.as_ref().map(bound_value);
                let high = high.as_ref().map(bound_value);
                let mut conditions = Vec::new();
                if let Some(low) = low {
                    conditions.push(less_or_equal(cx, is_signed, low, value));
                }
                if let Some(high) = high {
                    let compare = if *includes_end { less_or_equal } else { less_than };
                    conditions.push(compare(cx, is_signed, value, high));
                }
                all(cx, conditions)
            }
            Self::Or(cases) => test_alternatives(cx, &place, cases, mode, bound),
        }
    }

    /// Returns the index of the variant of this name, whose fields this pattern tests.
    fn variant_index(&self, cx: &StagingContext, name: &str, layout: &TypeLayout) -> usize {
        let mut names = Vec::new();
        let shape = match *self {
            Self::Fields(fields, is_complete) => {
                names.extend(fields.iter().map(|field| field.0));
                VariantShape::Fields { names: &names, is_complete }
            }
            Self::Sequence(front, rest, back) => {
                VariantShape::Tuple { count: front.len() + back.len(), is_complete: rest.is_none() }
            }
            _ => unreachable!("a variant has fields"),
        };
        layout.find_variant(cx, name, shape)
    }
}

/// Tests an or-pattern. The names take their values from the first alternative that matches.
fn test_alternatives(
    cx: &StagingContext,
    place: &RawPlace,
    cases: &[RustPattern<'_>],
    mode: BindingMode,
    bound: &mut [Values],
) -> Value {
    let mut any_later = None;
    for case in cases.iter().rev() {
        let mut case_bound = vec![Values::new(); bound.len()];
        let holds = case.test(cx, place.clone(), mode, &mut case_bound);
        for (chosen, values) in bound.iter_mut().zip(case_bound) {
            if values.is_empty() {
                continue;
            }
            *chosen = if any_later.is_some() { select(cx, holds, &values, chosen) } else { values };
        }
        any_later = Some(match any_later {
            Some(later) => cx.ir().binary(Binary::Or, holds, later),
            None => holds,
        });
    }
    all(cx, any_later)
}

/// Tests the pattern `[front.., rest, back..]` against an array or a slice.
fn test_elements(
    cx: &StagingContext,
    place: &RawPlace,
    front: &[RustPattern<'_>],
    rest: Option<&RustPattern<'_>>,
    back: &[RustPattern<'_>],
    mode: BindingMode,
    bound: &mut [Values],
) -> Value {
    let len = place.len(cx);
    let fixed_len = cx.usize((front.len() + back.len()) as u64);
    let mut holds = vec![cx.ir().compare(
        if rest.is_some() { Compare::ULe } else { Compare::Eq },
        fixed_len,
        len,
    )];
    let from_end = |count: usize| match cx.as_constant(len) {
        Some(len) => cx.usize(len.wrapping_sub(count as u64)),
        None => cx.ir().binary_imm(Binary::Sub, len, count as u64),
    };
    let indices = (0..front.len() as u64)
        .map(|index| cx.usize(index))
        .chain((1..=back.len()).rev().map(from_end));
    for (inner, index) in front.iter().chain(back).zip(indices) {
        holds.push(inner.test(cx, place.element(cx, index, false), mode, bound));
    }
    match (rest, &place.layout.kind) {
        (None | Some(RustPattern::Wildcard), _) => {}
        (Some(rest), LayoutKind::Array(element, len)) => {
            let layout = TypeLayout::array::<()>(
                (**element).clone(),
                len - (front.len() + back.len()) as u64,
            );
            holds.push(rest.test(
                cx,
                place.elements_from(cx, front.len() as u64, &layout),
                mode,
                bound,
            ));
        }
        (Some(rest), _) => {
            let middle = place.range(cx, cx.usize(front.len() as u64), from_end(back.len())).0;
            holds.push(rest.test(cx, middle, mode, bound));
        }
    }
    all(cx, holds)
}

impl PatternConstant {
    fn to_value(&self, cx: &StagingContext, layout: &TypeLayout) -> RawValue {
        let bits = match (self, &layout.kind) {
            (Self::Constant(constant), _) => return constant.raw(),
            (Self::Int(bits), _) => *bits,
            (Self::Float(single, _), LayoutKind::Number(Type::F32, _)) => single.to_bits().into(),
            (Self::Float(_, double), _) => double.to_bits().into(),
        };
        let ty = layout.operand_type().expect("rustc checked that a literal tests a number");
        RawValue { layout: layout.clone(), values: cx.operands().constant(ty, bits).into_values() }
    }
}
