//! `for` loops and iterators. Every iterator on a device knows its length at the start, and lowers
//! to a few counters that advance together.

use std::iter::{Cloned, Copied, Enumerate, Rev, Skip, StepBy, Take, Zip};
use std::ops::{Range, RangeInclusive};
use std::slice::{Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, Windows};

use petrary_jit::ir::{Binary, Compare, Type, Value, Values};

use crate::context::StagingContext;
use crate::control::TypedConstruct;
use crate::types::DeviceType;
use crate::types::layout::TypeLayout;
use crate::values::operand::{Operand, OperandType};
use crate::values::operators::{less_or_equal, less_than, negate};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, all, zeros};
use crate::values::typed::{TypeToken, TypedValue, coerce};

type ItemEmitter = Box<dyn Fn(&StagingContext, &[Operand]) -> Values>;

/// An iterator, lowered to the counters of a loop.
pub struct LoopPlan {
    is_empty: Value,
    /// The number of items after the first, as a `u64`, or a `u128` for a range of such integers.
    /// The loop exits *at* the last item, so no counter overflows.
    remaining: Operand,
    /// Each counter's first value and step. A step wraps to count downwards.
    counters: Vec<(Operand, Operand)>,
    /// For each counter, an exclusive unsigned upper bound, if one is known.
    limits: Vec<Option<Operand>>,
    /// The end of a range that counts upwards. A loop that tests against it needs no division, and
    /// shows its bounds to the optimiser.
    end: Option<RangeEnd>,
    /// Emits the current item, given the counters.
    item: ItemEmitter,
}

#[derive(Clone, Copy)]
struct RangeEnd {
    value: Operand,
    is_signed: bool,
    is_included: bool,
}

/// An iterator that `for` can lower.
#[diagnostic::on_unimplemented(
    message = "a device cannot step through a `{Self}`",
    note = "`for` takes a range of integers with both its ends, an array or a slice; and `rev`, \
         `step_by`, `enumerate`, `zip`, `skip`, `take` and `copied` of those"
)]
pub trait DeviceIterator: DeviceType {
    fn plan(cx: &StagingContext, this: RawPlace) -> LoopPlan;
}

impl LoopPlan {
    /// Plans a loop over a range of integers.
    fn between(
        cx: &StagingContext,
        is_signed: bool,
        start: Operand,
        end: Operand,
        includes_end: bool,
    ) -> Self {
        let compare = if includes_end { less_than } else { less_or_equal };
        let is_empty = compare(cx, is_signed, end, start);
        let mut ir = cx.operands();
        let ty = ir.ty(start);
        let distance = ir.binary(Binary::Sub, end, start);
        let remaining = ir.binary_imm(Binary::Sub, distance, u128::from(!includes_end));
        let count_type = if ty == OperandType::Int128 { ty } else { Type::I64.into() };
        let remaining = ir.resize(remaining, count_type, false);
        let step = ir.constant(ty, 1);
        let limits = vec![if is_signed || includes_end { None } else { Some(end) }];
        let end = Some(RangeEnd { value: end, is_signed, is_included: includes_end });
        Self {
            is_empty,
            remaining,
            counters: vec![(start, step)],
            limits,
            end,
            item: Box::new(|_, counters| counters[0].into_values()),
        }
    }

    /// Plans a loop over `0..len`, whose items `item` emits from the index.
    fn indexed(
        cx: &StagingContext,
        len: Value,
        item: impl Fn(&StagingContext, Value) -> Values + 'static,
    ) -> Self {
        let item = move |cx: &StagingContext, counters: &[Operand]| item(cx, counters[0].single());
        Self {
            item: Box::new(item),
            ..Self::between(cx, false, cx.usize(0).into(), len.into(), false)
        }
    }

    /// Returns the counters as they are after this many steps.
    fn counters_after(&self, cx: &StagingContext, steps: Operand) -> Vec<(Operand, Operand)> {
        let moved = |&(first, step): &(Operand, Operand)| {
            let distance = scale_step(cx, step, steps);
            (cx.operands().binary(Binary::Add, first, distance), step)
        };
        self.counters.iter().map(moved).collect()
    }

    fn rev(self, cx: &StagingContext) -> Self {
        let mut counters = self.counters_after(cx, self.remaining);
        for (_, step) in &mut counters {
            *step = negate(cx, *step);
        }
        Self { counters, end: None, ..self }
    }

    fn step_by(self, cx: &StagingContext, stride: Value) -> Self {
        let is_zero = cx.ir().compare_imm(Compare::Eq, stride, 0);
        let is_empty = cx.ir().binary(Binary::Or, self.is_empty, is_zero);
        let [remaining, stride] = same_width(cx, [self.remaining, stride.into()]);
        let scale = |&(first, step): &(Operand, Operand)| (first, scale_step(cx, step, stride));
        let counters = self.counters.iter().map(scale).collect();
        let mut ir = cx.operands();
        // The new step may wrap if its type is narrower, or if it is a product of two strides.
        let (_, step) = self.counters[0];
        let cannot_wrap = ir.as_constant(step) == Some(1) && ir.ty(step).bits() >= 64;
        let end = if cannot_wrap { self.end } else { None };
        let remaining = ir.binary(Binary::UDiv, remaining, stride);
        Self { is_empty, remaining, counters, end, ..self }
    }

    fn skip(self, cx: &StagingContext, count: Value) -> Self {
        let [remaining, count] = same_width(cx, [self.remaining, count.into()]);
        let counters = self.counters_after(cx, count);
        let skips_all = less_than(cx, false, remaining, count);
        let is_empty = cx.ir().binary(Binary::Or, self.is_empty, skips_all);
        let remaining = cx.operands().binary(Binary::Sub, remaining, count);
        Self { is_empty, remaining, counters, ..self }
    }

    fn take(self, cx: &StagingContext, count: Value) -> Self {
        self.zip(cx, Self::indexed(cx, count, |_, _| Values::new()))
    }

    fn zip(self, cx: &StagingContext, other: Self) -> Self {
        let is_empty = cx.ir().binary(Binary::Or, self.is_empty, other.is_empty);
        let [own, others] = same_width(cx, [self.remaining, other.remaining]);
        let split = self.counters.len();
        Self {
            is_empty,
            remaining: cx.operands().binary(Binary::UMin, own, others),
            counters: [self.counters, other.counters].concat(),
            limits: [self.limits, other.limits].concat(),
            end: None,
            item: Box::new(move |cx, all| {
                [(self.item)(cx, &all[..split]), (other.item)(cx, &all[split..])].into_values()
            }),
        }
    }

    /// Begins the loop, and returns it with the current item.
    fn begin(self, cx: &StagingContext) -> (OpenForLoop, Values) {
        let last = self.counters_after(cx, self.remaining)[0].0;
        let has_items = cx.not(self.is_empty);
        let (first, steps): (Vec<_>, Vec<_>) = self.counters.into_iter().unzip();
        cx.ir().begin_if(has_items);
        let (label, counters) = cx.operands().begin_loop(&first);
        cx.loop_depth.update(|loops| loops + 1);
        for (&counter, limit) in counters.iter().zip(self.limits) {
            if let (Operand::Single(counter), Some(Operand::Single(limit))) = (counter, limit) {
                cx.counter_limits.borrow_mut().insert(counter, limit);
            }
        }
        let item = (self.item)(cx, &counters);
        let exit = TypedConstruct::new(label, TypeToken::default());
        (OpenForLoop { exit, counters, steps, last, end: self.end }, item)
    }
}

/// Extends one of two counts to 128 bits, if the other has that many.
fn same_width(cx: &StagingContext, counts: [Operand; 2]) -> [Operand; 2] {
    let mut ir = cx.operands();
    if ir.ty(counts[0]) == ir.ty(counts[1]) {
        return counts;
    }
    counts.map(|count| ir.resize(count, OperandType::Int128, false))
}

/// Emits `step * count` in the step's type.
fn scale_step(cx: &StagingContext, step: Operand, count: Operand) -> Operand {
    let mut ir = cx.operands();
    let count = ir.resize(count, ir.ty(step), false);
    ir.binary(Binary::Mul, step, count)
}

/// A `for` loop that has begun and not yet ended.
pub struct OpenForLoop {
    pub exit: TypedConstruct<()>,
    counters: Vec<Operand>,
    steps: Vec<Operand>,
    /// The last value of the first counter, which never repeats a value.
    last: Operand,
    end: Option<RangeEnd>,
}

impl OpenForLoop {
    /// Advances the counters, emits the exit test, and ends the loop.
    pub fn end(self, cx: &StagingContext) {
        let advance = |(&counter, &step)| cx.operands().binary(Binary::Add, counter, step);
        let next: Vec<_> = self.counters.iter().zip(&self.steps).map(advance).collect();
        let counter = self.counters[0];
        let is_by_one = cx.operands().as_constant(self.steps[0]) == Some(1);
        let has_more = match self.end {
            Some(RangeEnd { value, is_signed, is_included }) if is_by_one => {
                less_than(cx, is_signed, if is_included { counter } else { next[0] }, value)
            }
            // The sum may have wrapped.
            Some(RangeEnd { value, is_signed: false, is_included: false }) => all(
                cx,
                [less_than(cx, false, counter, next[0]), less_than(cx, false, next[0], value)],
            ),
            _ => cx.operands().compare(Compare::Ne, counter, self.last),
        };
        self.exit.leave_unless(TypedValue::new(has_more), cx);
        cx.operands().end_loop(&next);
        cx.ir().end(&[]);
        cx.loop_depth.update(|loops| loops - 1);
    }
}

/// Begins a `for` loop, and returns it with the current item.
pub fn begin_for<I: IntoIterator<IntoIter: DeviceIterator> + DeviceType>(
    items: TypedValue<I>,
    cx: &StagingContext,
) -> (OpenForLoop, TypedValue<I::Item>) {
    let (for_loop, item) = plan_loop::<I::IntoIter>(cx, items.into_raw()).begin(cx);
    (for_loop, TypedValue::new(item))
}

/// Emits a loop over an iterator, or over a value that converts into one.
pub(crate) fn for_each<I: DeviceIterator>(
    cx: &StagingContext,
    items: RawValue,
    body: impl FnOnce(Values),
) {
    let (for_loop, item) = plan_loop::<I>(cx, items).begin(cx);
    body(item);
    for_loop.end(cx);
}

fn plan_loop<I: DeviceIterator>(cx: &StagingContext, items: RawValue) -> LoopPlan {
    let layout = I::device_layout();
    I::plan(
        cx,
        RawPlace::temporary(cx, RawValue { values: into_iterator(cx, items, &layout), layout }),
    )
}

/// Emits `into_iter`, whose result has the layout `iterator`.
pub(crate) fn into_iterator(cx: &StagingContext, items: RawValue, iterator: &TypeLayout) -> Values {
    let mut referent = items.layout.clone();
    while let Some((target, _)) = referent.referent() {
        referent = target;
    }
    if items.layout.id != iterator.id && referent.element().is_none() {
        cx.report_error("this goes through an impl of `IntoIterator`, which a device cannot run");
        return zeros(cx, iterator);
    }
    coerce(cx, items, iterator)
}

fn field(cx: &StagingContext, this: &RawPlace, name: &str) -> RawPlace {
    this.field(cx, name).expect("the layout has the field")
}

fn plan_range(cx: &StagingContext, this: &RawPlace, includes_end: bool) -> LoopPlan {
    let [start, end] = ["start", "end"].map(|name| field(cx, this, name).load(cx));
    LoopPlan::between(cx, start.layout.is_signed(), start.operand(), end.operand(), includes_end)
}

impl<T: DeviceType> DeviceIterator for Range<T> {
    fn plan(cx: &StagingContext, this: RawPlace) -> LoopPlan {
        plan_range(cx, &this, false)
    }
}

impl<T: DeviceType> DeviceIterator for RangeInclusive<T> {
    fn plan(cx: &StagingContext, this: RawPlace) -> LoopPlan {
        plan_range(cx, &this, true)
    }
}

/// Each row has an iterator type, its layout, and its loop plan.
macro_rules! iterators {
    ($cx:ident, $this:ident; $([$($generics:tt)*] $ty:ty = $layout:expr, $plan:expr;)*) => {$(
        impl<$($generics)*> DeviceType for $ty {
            fn device_layout() -> TypeLayout {
                $layout
            }
        }

        impl<$($generics)*> DeviceIterator for $ty {
            fn plan($cx: &StagingContext, $this: RawPlace) -> LoopPlan {
                $plan
            }
        }
    )*};
}
iterators! { cx, this;
    [T: DeviceType] Iter<'_, T> =
        TypeLayout::reference::<Self>(<[T]>::device_layout, false), plan_references(cx, this);
    [T: DeviceType] IterMut<'_, T> =
        TypeLayout::reference::<Self>(<[T]>::device_layout, true), plan_references(cx, this);
    [T: DeviceType, const N: usize] std::array::IntoIter<T, N> =
        TypeLayout::array::<Self>(T::device_layout(), N as u64), plan_elements(cx, this);
    [T: DeviceType] Chunks<'_, T> =
        adapter_layout::<Self, &[T], usize>(), plan_subslices(cx, &this, SubsliceKind::Chunks);
    [T: DeviceType] ChunksMut<'_, T> =
        adapter_layout::<Self, &[T], usize>(), plan_subslices(cx, &this, SubsliceKind::Chunks);
    [T: DeviceType] ChunksExact<'_, T> =
        adapter_layout::<Self, &[T], usize>(), plan_subslices(cx, &this, SubsliceKind::Exact);
    [T: DeviceType] ChunksExactMut<'_, T> =
        adapter_layout::<Self, &[T], usize>(), plan_subslices(cx, &this, SubsliceKind::Exact);
    [T: DeviceType] Windows<'_, T> =
        adapter_layout::<Self, &[T], usize>(), plan_subslices(cx, &this, SubsliceKind::Windows);
    [I: DeviceIterator] Rev<I> =
        adapter_layout::<Self, I, ()>(), plan_inner::<I>(cx, &this).rev(cx);
    [I: DeviceIterator] StepBy<I> = adapter_layout::<Self, I, usize>(),
        plan_inner::<I>(cx, &this).step_by(cx, count_argument(cx, &this));
    [I: DeviceIterator] Skip<I> = adapter_layout::<Self, I, usize>(),
        plan_inner::<I>(cx, &this).skip(cx, count_argument(cx, &this));
    [I: DeviceIterator] Take<I> = adapter_layout::<Self, I, usize>(),
        plan_inner::<I>(cx, &this).take(cx, count_argument(cx, &this));
    [I: DeviceIterator] Enumerate<I> = adapter_layout::<Self, I, ()>(),
        LoopPlan::between(cx, false, cx.usize(0).into(), cx.usize(u64::MAX).into(), true)
            .zip(cx, plan_inner::<I>(cx, &this));
    [A: DeviceIterator, B: DeviceIterator] Zip<A, B> = adapter_layout::<Self, A, B>(),
        plan_inner::<A>(cx, &this).zip(cx, B::plan(cx, field(cx, &this, "other")));
    [I: DeviceIterator + Iterator<Item: DeviceType>] Copied<I> =
        adapter_layout::<Self, I, ()>(), plan_copies::<I>(cx, &this);
    [I: DeviceIterator + Iterator<Item: DeviceType>] Cloned<I> =
        adapter_layout::<Self, I, ()>(), plan_copies::<I>(cx, &this);
}

fn plan_elements(cx: &StagingContext, array: RawPlace) -> LoopPlan {
    LoopPlan::indexed(cx, array.len(cx), move |cx, index| {
        array.element_unchecked(cx, index).load(cx).values
    })
}

/// Returns the layout of an iterator adapter, which holds the arguments of the method that made it.
fn adapter_layout<T, Inner: DeviceType, Other: DeviceType>() -> TypeLayout {
    TypeLayout::record::<T>([("inner", Inner::device_layout()), ("other", Other::device_layout())])
}

fn plan_inner<I: DeviceIterator>(cx: &StagingContext, this: &RawPlace) -> LoopPlan {
    I::plan(cx, field(cx, this, "inner"))
}

fn count_argument(cx: &StagingContext, this: &RawPlace) -> Value {
    field(cx, this, "other").load(cx).scalar()
}

fn plan_references(cx: &StagingContext, this: RawPlace) -> LoopPlan {
    let slice = this.autoderef(cx);
    LoopPlan::indexed(cx, slice.len(cx), move |cx, index| {
        slice.element_unchecked(cx, index).borrow(cx, false)
    })
}

fn plan_copies<I: DeviceIterator + Iterator<Item: DeviceType>>(
    cx: &StagingContext,
    this: &RawPlace,
) -> LoopPlan {
    let inner = plan_inner::<I>(cx, this);
    let layout = I::Item::device_layout();
    let item = move |cx: &StagingContext, counters: &[Operand]| {
        let reference = RawPlace::temporary(
            cx,
            RawValue { layout: layout.clone(), values: (inner.item)(cx, counters) },
        );
        reference.dereference(cx).expect("only references are copied").0.load(cx).values
    };
    LoopPlan {
        item: Box::new(item),
        is_empty: inner.is_empty,
        remaining: inner.remaining,
        counters: inner.counters,
        limits: inner.limits,
        end: inner.end,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum SubsliceKind {
    Chunks,
    Exact,
    Windows,
}

/// Plans a loop over the chunks or windows of a slice.
fn plan_subslices(cx: &StagingContext, this: &RawPlace, kind: SubsliceKind) -> LoopPlan {
    let slice = field(cx, this, "inner").autoderef(cx);
    let size = count_argument(cx, this);
    let len = slice.len(cx);
    let one = cx.usize(1);
    let min_len = if kind == SubsliceKind::Chunks { one } else { size };
    let stride = if kind == SubsliceKind::Windows { one } else { size };
    let [is_short, is_zero] = [(len, min_len), (size, one)].map(|(a, b)| cx.less(a, b));
    let item = move |cx: &StagingContext, counters: &[Operand]| {
        let start = counters[0].single();
        let mut ir = cx.ir();
        let left = ir.binary(Binary::Sub, len, start);
        let count =
            if kind == SubsliceKind::Chunks { ir.binary(Binary::UMin, left, size) } else { size };
        drop(ir);
        [slice.element_unchecked(cx, start).borrow(cx, false)[0], count].into_values()
    };
    let zero = cx.usize(0);
    let mut ir = cx.ir();
    let last_start = ir.binary(Binary::Sub, len, min_len);
    let is_empty = ir.binary(Binary::Or, is_short, is_zero);
    let remaining = ir.binary(Binary::UDiv, last_start, stride);
    LoopPlan {
        is_empty,
        remaining: remaining.into(),
        counters: vec![(zero.into(), stride.into())],
        limits: vec![None],
        end: None,
        item: Box::new(item),
    }
}
