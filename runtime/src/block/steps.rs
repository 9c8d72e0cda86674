//! `for` loops and iterators. Every iterator on a device knows its length at the start, and lowers
//! to a few counters that advance together.

use std::iter::{Cloned, Copied, Enumerate, Rev, Skip, StepBy, Take, Zip};
use std::ops::{Range, RangeInclusive};
use std::slice::{Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, Windows};

use petrary_jit::ir::{Binary, Compare, Type, Value, Values};

use super::context::Context;
use super::control::Exit;
use super::item::{IntoValues, Item, all, zeros};
use super::operators::{at_most, below, negated};
use super::shape::{Kind, Shape};
use super::spot::Spot;
use super::types::Staged;
use super::value::{Ty, Val, coerce};

type MakeItem = Box<dyn Fn(&Context, &[Value]) -> Values>;

/// An iterator, lowered to the counters of a loop.
pub struct Steps {
    is_empty: Value,
    /// The number of items after the first, as a `u64`. The loop exits *at* the last item, so no
    /// counter overflows.
    more: Value,
    /// Each counter's first value and step. A step wraps to count downwards.
    counters: Vec<(Value, Value)>,
    /// For each counter, an exclusive unsigned upper bound, if one is known.
    limits: Vec<Option<Value>>,
    /// The end of a range that counts upwards. A loop that tests against it needs no division, and
    /// shows its bounds to the optimiser.
    end: Option<End>,
    /// Emits the current item, given the counters.
    item: MakeItem,
}

#[derive(Clone, Copy)]
struct End {
    value: Value,
    is_signed: bool,
    is_included: bool,
}

/// An iterator that `for` can lower.
#[diagnostic::on_unimplemented(
    message = "a device cannot step through a `{Self}`",
    note = "`for` takes a range of integers with both its ends, an array or a slice; and `rev`, \
         `step_by`, `enumerate`, `zip`, `skip`, `take` and `copied` of those"
)]
pub trait Sequence: Staged {
    fn steps(cx: &Context, this: Spot) -> Steps;
}

impl Steps {
    /// Plans a loop over a range of integers.
    fn between(
        cx: &Context,
        is_signed: bool,
        start: Value,
        end: Value,
        includes_end: bool,
    ) -> Self {
        let is_empty = if includes_end { below } else { at_most }(cx, is_signed, end, start);
        let mut ir = cx.ir();
        let ty = ir.ty(start);
        let distance = ir.binary(Binary::Sub, end, start);
        let more = ir.binary_imm(Binary::Sub, distance, u64::from(!includes_end));
        let more = ir.resize(more, Type::I64, false);
        let step = ir.int(ty, 1);
        let limits = vec![(!is_signed && !includes_end).then_some(end)];
        let end = Some(End { value: end, is_signed, is_included: includes_end });
        Self {
            is_empty,
            more,
            counters: vec![(start, step)],
            limits,
            end,
            item: Box::new(|_, counters| counters.into()),
        }
    }

    /// Plans a loop over `0..len`, whose items `item` emits from the index.
    fn indexed(
        cx: &Context,
        len: Value,
        item: impl Fn(&Context, Value) -> Values + 'static,
    ) -> Self {
        let item = Box::new(move |cx: &Context, counters: &[Value]| item(cx, counters[0]));
        Self { item, ..Self::between(cx, false, cx.size(0), len, false) }
    }

    /// Returns the counters as they are after this many steps.
    fn after(&self, cx: &Context, steps: Value) -> Vec<(Value, Value)> {
        let moved = |&(first, step): &(Value, Value)| {
            let distance = times(cx, step, steps);
            (cx.ir().binary(Binary::Add, first, distance), step)
        };
        self.counters.iter().map(moved).collect()
    }

    fn zip(self, cx: &Context, other: Self) -> Self {
        let mut ir = cx.ir();
        let split = self.counters.len();
        Self {
            is_empty: ir.binary(Binary::Or, self.is_empty, other.is_empty),
            more: ir.binary(Binary::UMin, self.more, other.more),
            counters: [self.counters, other.counters].concat(),
            limits: [self.limits, other.limits].concat(),
            end: None,
            item: Box::new(move |cx, all| {
                [(self.item)(cx, &all[..split]), (other.item)(cx, &all[split..])].into_values()
            }),
        }
    }

    /// Begins the loop, and returns it with the current item.
    fn begin(self, cx: &Context) -> (Counter, Values) {
        let last = self.after(cx, self.more)[0].0;
        let has_items = cx.not(self.is_empty);
        let (first, steps): (Values, Values) = self.counters.into_iter().unzip();
        cx.ir().begin_if(has_items);
        let (label, counters) = cx.ir().begin_loop(&first);
        cx.loops.update(|loops| loops + 1);
        cx.limits
            .borrow_mut()
            .extend(counters.iter().zip(self.limits).filter_map(|(&at, limit)| Some((at, limit?))));
        let item = (self.item)(cx, &counters);
        (
            Counter { exit: Exit::new(label, Ty::default()), counters, steps, last, end: self.end },
            item,
        )
    }
}

/// Emits `step * count` in the step's type. The count is a `u64`.
fn times(cx: &Context, step: Value, count: Value) -> Value {
    let mut ir = cx.ir();
    let ty = ir.ty(step);
    let count = ir.resize(count, ty, false);
    ir.binary(Binary::Mul, step, count)
}

/// A `for` loop that has begun and not yet ended.
pub struct Counter {
    pub exit: Exit<()>,
    counters: Values,
    steps: Values,
    /// The last value of the first counter, which never repeats a value.
    last: Value,
    end: Option<End>,
}

impl Counter {
    /// Advances the counters, emits the exit test, and ends the loop.
    pub fn end(self, cx: &Context) {
        let advance = |(&at, &step)| cx.ir().binary(Binary::Add, at, step);
        let next: Values = self.counters.iter().zip(&self.steps).map(advance).collect();
        let at = self.counters[0];
        let is_by_one = cx.known(self.steps[0]) == Some(1);
        let has_more = match self.end {
            Some(End { value, is_signed, is_included }) if is_by_one => {
                below(cx, is_signed, if is_included { at } else { next[0] }, value)
            }
            // The sum may have wrapped.
            Some(End { value, is_signed: false, is_included: false }) => {
                all(cx, [cx.less(at, next[0]), cx.less(next[0], value)])
            }
            _ => cx.ir().compare(Compare::Ne, at, self.last),
        };
        self.exit.leave_unless(Val::new(has_more), cx);
        let mut ir = cx.ir();
        ir.end_loop(&next);
        ir.end(&[]);
        cx.loops.update(|loops| loops - 1);
    }
}

/// Begins a `for` loop, and returns it with the current item.
pub fn begin_for<I: IntoIterator<IntoIter: Sequence> + Staged>(
    items: Val<I>,
    cx: &Context,
) -> (Counter, Val<I::Item>) {
    let (counter, item) = open::<I::IntoIter>(cx, items.into_item()).begin(cx);
    (counter, Val::new(item))
}

/// Emits a loop over an iterator, or over a value that converts into one.
pub(super) fn for_each<I: Sequence>(cx: &Context, items: Item, round: impl FnOnce(Values)) {
    let (counter, item) = open::<I>(cx, items).begin(cx);
    round(item);
    counter.end(cx);
}

fn open<I: Sequence>(cx: &Context, items: Item) -> Steps {
    let shape = I::device_shape();
    I::steps(cx, Spot::temporary(cx, Item { values: into_iterator(cx, items, &shape), shape }))
}

/// Emits `into_iter`, whose result has the layout `iterator`.
pub(super) fn into_iterator(cx: &Context, items: Item, iterator: &Shape) -> Values {
    let mut whole = items.shape.clone();
    while let Kind::Reference { target, .. } = whole.kind {
        whole = target();
    }
    if items.shape.id != iterator.id && whole.element().is_none() {
        cx.refuse("this goes through an impl of `IntoIterator`, which a device cannot run");
        return zeros(cx, iterator);
    }
    coerce(cx, items, iterator)
}

fn part(cx: &Context, this: &Spot, name: &str) -> Spot {
    this.field(cx, name).expect("the shape has it")
}

fn range(cx: &Context, this: &Spot, includes_end: bool) -> Steps {
    let [start, end] = ["start", "end"].map(|name| part(cx, this, name).load(cx));
    Steps::between(cx, start.shape.is_signed(), start.one(), end.one(), includes_end)
}

impl<T: Staged> Sequence for Range<T> {
    fn steps(cx: &Context, this: Spot) -> Steps {
        range(cx, &this, false)
    }
}

impl<T: Staged> Sequence for RangeInclusive<T> {
    fn steps(cx: &Context, this: Spot) -> Steps {
        range(cx, &this, true)
    }
}

/// Each row has an iterator type, its layout, and its loop plan.
macro_rules! sequences {
    ($cx:ident, $this:ident; $([$($generics:tt)*] $ty:ty = $shape:expr, $steps:expr;)*) => {$(
        impl<$($generics)*> Staged for $ty {
            fn device_shape() -> Shape {
                $shape
            }
        }

        impl<$($generics)*> Sequence for $ty {
            fn steps($cx: &Context, $this: Spot) -> Steps {
                $steps
            }
        }
    )*};
}
sequences! { cx, this;
    [T: Staged] Iter<'_, T> = Shape::reference::<Self>(<[T]>::device_shape, false), references(cx, this);
    [T: Staged] IterMut<'_, T> = Shape::reference::<Self>(<[T]>::device_shape, true), references(cx, this);
    [T: Staged, const N: usize] std::array::IntoIter<T, N> = Shape::array::<Self>(T::device_shape(), N as u64),
        Steps::indexed(cx, this.len(cx), move |cx, index| this.element_within(cx, index).load(cx).values);
    [T: Staged] Chunks<'_, T> = adapter::<Self, &[T], usize>(), pieces(cx, &this, Pieces::Chunks);
    [T: Staged] ChunksMut<'_, T> = adapter::<Self, &[T], usize>(), pieces(cx, &this, Pieces::Chunks);
    [T: Staged] ChunksExact<'_, T> = adapter::<Self, &[T], usize>(), pieces(cx, &this, Pieces::Exact);
    [T: Staged] ChunksExactMut<'_, T> = adapter::<Self, &[T], usize>(), pieces(cx, &this, Pieces::Exact);
    [T: Staged] Windows<'_, T> = adapter::<Self, &[T], usize>(), pieces(cx, &this, Pieces::Windows);
    [I: Sequence] Rev<I> = adapter::<Self, I, ()>(), {
        let steps = inner::<I>(cx, &this);
        let counters = steps.after(cx, steps.more).into_iter().map(|(last, step)| (last, negated(cx, step))).collect();
        Steps { counters, end: None, ..steps }
    };
    [I: Sequence] StepBy<I> = adapter::<Self, I, usize>(), {
        let (steps, stride) = (inner::<I>(cx, &this), amount(cx, &this));
        let counters = steps.counters.iter().map(|&(first, step)| (first, times(cx, step, stride))).collect();
        // The step may wrap if its type is narrower, or if it is a product of two strides.
        let step = steps.counters[0].1;
        let end = steps.end.filter(|_| cx.known(step) == Some(1) && cx.ir().ty(step) == Type::I64);
        let mut ir = cx.ir();
        let is_zero = ir.compare_imm(Compare::Eq, stride, 0);
        let (is_empty, more) = (ir.binary(Binary::Or, steps.is_empty, is_zero), ir.binary(Binary::UDiv, steps.more, stride));
        Steps { is_empty, more, counters, end, ..steps }
    };
    [I: Sequence] Skip<I> = adapter::<Self, I, usize>(), {
        let (steps, count) = (inner::<I>(cx, &this), amount(cx, &this));
        let (counters, are_all) = (steps.after(cx, count), cx.less(steps.more, count));
        let mut ir = cx.ir();
        let (is_empty, more) = (ir.binary(Binary::Or, steps.is_empty, are_all), ir.binary(Binary::Sub, steps.more, count));
        Steps { is_empty, more, counters, ..steps }
    };
    [I: Sequence] Take<I> = adapter::<Self, I, usize>(),
        inner::<I>(cx, &this).zip(cx, Steps::indexed(cx, amount(cx, &this), |_, _| Values::new()));
    [I: Sequence] Enumerate<I> = adapter::<Self, I, ()>(),
        Steps::between(cx, false, cx.size(0), cx.size(u64::MAX), true).zip(cx, inner::<I>(cx, &this));
    [A: Sequence, B: Sequence] Zip<A, B> = adapter::<Self, A, B>(),
        inner::<A>(cx, &this).zip(cx, B::steps(cx, part(cx, &this, "other")));
    [I: Sequence + Iterator<Item: Staged>] Copied<I> = adapter::<Self, I, ()>(), copies::<I>(cx, &this);
    [I: Sequence + Iterator<Item: Staged>] Cloned<I> = adapter::<Self, I, ()>(), copies::<I>(cx, &this);
}

/// Returns the layout of an iterator adapter, which holds the arguments of the method that made it.
fn adapter<T, Inner: Staged, Other: Staged>() -> Shape {
    Shape::record::<T>([("inner", Inner::device_shape()), ("other", Other::device_shape())])
}

fn inner<I: Sequence>(cx: &Context, this: &Spot) -> Steps {
    I::steps(cx, part(cx, this, "inner"))
}

fn amount(cx: &Context, this: &Spot) -> Value {
    part(cx, this, "other").load(cx).one()
}

fn references(cx: &Context, this: Spot) -> Steps {
    let slice = this.peeled(cx);
    Steps::indexed(cx, slice.len(cx), move |cx, index| {
        slice.element_within(cx, index).borrow(cx, false)
    })
}

fn copies<I: Sequence + Iterator<Item: Staged>>(cx: &Context, this: &Spot) -> Steps {
    let steps = inner::<I>(cx, this);
    let shape = I::Item::device_shape();
    let item = move |cx: &Context, counters: &[Value]| {
        let reference =
            Spot::temporary(cx, Item { shape: shape.clone(), values: (steps.item)(cx, counters) });
        reference.target(cx).expect("only references are copied").0.load(cx).values
    };
    Steps {
        item: Box::new(item),
        is_empty: steps.is_empty,
        more: steps.more,
        counters: steps.counters,
        limits: steps.limits,
        end: steps.end,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Pieces {
    Chunks,
    Exact,
    Windows,
}

/// Plans a loop over the chunks or windows of a slice.
fn pieces(cx: &Context, this: &Spot, kind: Pieces) -> Steps {
    let slice = part(cx, this, "inner").peeled(cx);
    let size = amount(cx, this);
    let len = slice.len(cx);
    let one = cx.size(1);
    let least = if kind == Pieces::Chunks { one } else { size };
    let stride = if kind == Pieces::Windows { one } else { size };
    let [is_short, is_zero] = [(len, least), (size, one)].map(|(a, b)| cx.less(a, b));
    let item = move |cx: &Context, counters: &[Value]| {
        let start = counters[0];
        let mut ir = cx.ir();
        let left = ir.binary(Binary::Sub, len, start);
        let count = if kind == Pieces::Chunks { ir.binary(Binary::UMin, left, size) } else { size };
        drop(ir);
        [slice.element_within(cx, start).borrow(cx, false)[0], count].into_values()
    };
    let zero = cx.size(0);
    let mut ir = cx.ir();
    let spare = ir.binary(Binary::Sub, len, least);
    let is_empty = ir.binary(Binary::Or, is_short, is_zero);
    let more = ir.binary(Binary::UDiv, spare, stride);
    Steps {
        is_empty,
        more,
        counters: vec![(zero, stride)],
        limits: vec![None],
        end: None,
        item: Box::new(item),
    }
}
