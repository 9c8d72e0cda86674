//! The description of an iterator type, and the counted loop of those that have one.

use petrary_jit::ir::{Value, Values};

use super::DeviceIterator;
use super::plan::{LoopPlan, SubsliceKind, plan_subslices};
use crate::calls::closure::call_value;
use crate::calls::{CallArguments, CallEmitter};
use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::layout::{LayoutOf, TypeLayout};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue};

/// The state of an iterator other than a range or a slice's.
pub struct Adapter<Inner = (), Other = ()> {
    /// The receiver of the method that made the iterator.
    pub(crate) inner: Inner,
    /// That method's arguments, and any other state.
    pub(crate) other: Other,
    /// A count or a flag for the front, which starts as zero. A counted iterator has the number of
    /// items here that `next` has taken. Another such number follows for the back.
    pub(crate) front: usize,
}

impl Adapter {
    pub(super) const INNER: usize = 0;
    pub(super) const OTHER: usize = 1;
    pub(super) const FRONT: usize = 2;
    pub(super) const BACK: usize = 3;

    /// Returns the IR values of a new iterator.
    pub(crate) fn values(cx: &StagingContext, inner: Values, other: impl IntoValues) -> Values {
        [inner, other.into_values(), [cx.usize(0); 2].into_values()].into_values()
    }
}

impl<Inner: DeviceType, Other: DeviceType> DeviceType for Adapter<Inner, Other> {
    fn device_layout() -> TypeLayout {
        TypeLayout::record::<Self>([
            ("inner", Inner::device_layout()),
            ("other", Other::device_layout()),
            ("front", usize::device_layout()),
            ("back", usize::device_layout()),
        ])
    }
}

/// Stands for an iterator type in code that is not generic.
pub struct IteratorModel {
    pub(super) item: LayoutOf,
    /// The layout of an `Option` of an item.
    pub(super) option: LayoutOf,
    pub(super) kind: Kind,
}

type Inner = Box<IteratorModel>;

pub(super) enum Kind {
    Range {
        includes_end: bool,
    },
    /// A range without an end.
    Unbounded,
    Slice,
    Array,
    Subslices(SubsliceKind),
    Rev(Inner),
    Copied(Inner),
    Enumerate(Inner),
    StepBy(Inner),
    Skip(Inner),
    Take(Inner),
    Zip(Inner, Inner),
    Chain(Inner, Inner),
    Map(Inner),
    Filter(Inner),
    FilterMap(Inner),
    /// A mutable reference to an iterator.
    Borrowed(Inner),
    /// An iterator that has only this `next`, which is device code.
    Stepped(CallEmitter),
}

impl IteratorModel {
    pub(super) fn new<I: DeviceIterator>(kind: Kind) -> Self {
        Self { item: I::Item::device_layout, option: Option::<I::Item>::device_layout, kind }
    }

    /// Describes an iterator whose `next` has this emitter.
    pub fn stepped<I: DeviceIterator>(next: CallEmitter) -> Self {
        Self::new::<I>(Kind::Stepped(next))
    }

    pub(crate) fn item_layout(&self) -> TypeLayout {
        (self.item)()
    }

    pub(super) fn item_value(&self, values: Values) -> RawValue {
        RawValue { layout: (self.item)(), values }
    }

    /// Returns whether the iterator has a [`LoopPlan`].
    pub(super) fn is_counted(&self) -> bool {
        match &self.kind {
            Kind::Range { .. } | Kind::Slice | Kind::Array | Kind::Subslices(_) => true,
            Kind::Rev(inner)
            | Kind::Copied(inner)
            | Kind::Enumerate(inner)
            | Kind::StepBy(inner)
            | Kind::Skip(inner)
            | Kind::Take(inner) => inner.is_counted(),
            Kind::Zip(first, second) => first.is_counted() && second.is_counted(),
            _ => false,
        }
    }

    /// Plans the loop over the items that a counted iterator has left.
    pub(super) fn plan(&self, cx: &StagingContext, this: &RawPlace) -> LoopPlan {
        let part = |index| this.field_at(cx, index);
        let number = |index| part(index).load(cx).scalar();
        let plan_of = |inner: &Self| inner.plan(cx, &part(Adapter::INNER));
        let whole = match &self.kind {
            Kind::Range { includes_end } => {
                let [start, end] = [0, 1].map(|index| part(index).load(cx));
                let is_signed = start.layout.is_signed();
                return LoopPlan::between(
                    cx,
                    is_signed,
                    start.operand(),
                    end.operand(),
                    *includes_end,
                );
            }
            Kind::Slice => {
                let slice = this.clone().autoderef(cx);
                return LoopPlan::indexed(cx, slice.len(cx), move |cx, index| {
                    slice.element_unchecked(cx, index).borrow(cx, false)
                });
            }
            Kind::Rev(inner) => return plan_of(inner).rev(cx),
            Kind::Copied(inner) => {
                let layout = inner.item;
                return plan_of(inner).map(move |cx, values| {
                    RawValue { layout: layout(), values }.referent(cx).load(cx).values
                });
            }
            Kind::Enumerate(inner) => {
                let [first, last] = [number(Adapter::FRONT), cx.usize(u64::MAX)];
                let counts = LoopPlan::between(cx, false, first.into(), last.into(), true);
                return counts.zip(cx, plan_of(inner));
            }
            Kind::Array => {
                let array = part(Adapter::INNER).into_writable(cx);
                LoopPlan::indexed(cx, array.len(cx), move |cx, index| {
                    array.element_unchecked(cx, index).load(cx).values
                })
            }
            Kind::Subslices(kind) => plan_subslices(
                cx,
                part(Adapter::INNER).autoderef(cx),
                number(Adapter::OTHER),
                *kind,
            ),
            Kind::StepBy(inner) => plan_of(inner).step_by(cx, number(Adapter::OTHER)),
            Kind::Skip(inner) => plan_of(inner).skip(cx, number(Adapter::OTHER)),
            Kind::Take(inner) => plan_of(inner).take(cx, number(Adapter::OTHER)),
            Kind::Zip(first, second) => {
                plan_of(first).zip(cx, second.plan(cx, &part(Adapter::OTHER)))
            }
            _ => unreachable!("the iterator is counted"),
        };
        let [front, back] = [Adapter::FRONT, Adapter::BACK].map(number);
        let rest = if cx.as_constant(front) == Some(0) { whole } else { whole.skip(cx, front) };
        if cx.as_constant(back) == Some(0) { rest } else { rest.skip_last(cx, back) }
    }

    /// Emits the number of items that the iterator has left.
    pub(crate) fn len(&self, cx: &StagingContext, this: &RawPlace) -> Value {
        match &self.kind {
            _ if self.is_counted() => self.plan(cx, this).len(cx),
            Kind::Rev(inner) | Kind::Copied(inner) | Kind::Enumerate(inner) | Kind::Map(inner) => {
                inner.len(cx, &this.field_at(cx, Adapter::INNER))
            }
            Kind::Borrowed(inner) => inner.len(cx, &this.load(cx).referent(cx)),
            _ => {
                cx.report_error(
                    "a device does not know the length of this iterator; put `map` after `zip`, \
                     `skip`, `take` and `step_by`",
                );
                cx.usize(0)
            }
        }
    }

    /// Calls the function of a `map`, `filter` or `filter_map` for an item of `inner`. Returns
    /// whether there is an item then, unless there always is, and that item.
    pub(super) fn apply(
        &self,
        cx: &StagingContext,
        inner: &Self,
        function: &RawPlace,
        item: Values,
    ) -> (Option<Value>, Values) {
        let call = |argument: RawValue, result: LayoutOf| {
            call_value(cx, function.clone(), CallArguments::new(vec![argument]), result)
        };
        let item = inner.item_value(item);
        match self.kind {
            Kind::Filter(_) => {
                let place = RawPlace::temporary(cx, item.clone());
                let layout = TypeLayout::reference::<()>(self.item, false);
                let reference = RawValue { layout, values: place.borrow(cx, false) };
                (Some(call(reference, bool::device_layout)[0]), item.values)
            }
            Kind::FilterMap(_) => {
                let option = call(item, self.option);
                (Some(option[0]), option[1..].into())
            }
            _ => (None, call(item, self.item)),
        }
    }
}
