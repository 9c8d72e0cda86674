//! The methods of iterators: those that make an adapter, and those that consume.

use std::cmp::Ordering;
use std::iter::{
    Chain, Cloned, Copied, Enumerate, Filter, FilterMap, FlatMap, Flatten, Inspect, Map, MapWhile,
    Peekable, Product, Rev, Scan, Skip, SkipWhile, StepBy, Sum, Take, TakeWhile, Zip,
};
use std::ops::Deref;

use petrary_jit::ir::{Compare, FaultKind, Values};
use petrary_macros::built_in;

use super::function;
use super::narrow_float::total_layout;
use crate::calls::DeviceFunction;
use crate::context::StagingContext;
use crate::iterators::{Adapter, DeviceIterator, IteratorModel, into_iterator, peek};
use crate::types::{DeviceType, Scalar};
use crate::values::operand::Operand;
use crate::values::operators::{NumericOperand, Operator, OperatorEmitter, add, convert, op};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, zeros};
use crate::values::std_traits::CopyingClone;
use crate::values::typed::{literal, never};

/// Builds an iterator that takes a step or a chunk size. Zero is a fault, and gives no items.
pub(super) fn with_nonzero_step(cx: &StagingContext, items: RawValue, step: RawValue) -> Values {
    let is_zero = cx.ir().compare_imm(Compare::Eq, step.values[0], 0);
    cx.fault_if(is_zero, FaultKind::ZeroStep);
    Adapter::values(cx, items.values, step.values)
}

/// Returns the function that makes an adapter of the receiver, which keeps all other arguments.
fn adapter<Params: Default, R>() -> DeviceFunction<Params, R> {
    DeviceFunction::new(&[], |cx, mut arguments| {
        let inner = arguments.next_raw().values;
        Adapter::values(cx, inner, Values::from_iter(arguments.0.flat_map(|other| other.values)))
    })
}

/// Builds an adapter of two iterators.
fn with_second<U: IntoIterator<IntoIter: DeviceType>>(
    cx: &StagingContext,
    first: RawValue,
    second: RawValue,
) -> Values {
    Adapter::values(cx, first.values, into_iterator(cx, second, &U::IntoIter::device_layout()))
}

/// Builds an adapter whose other state is an `Option<T>` that starts as `None`.
fn with_none<T: DeviceType>(cx: &StagingContext, inner: Values) -> Values {
    Adapter::values(cx, inner, zeros(cx, &Option::<T>::device_layout()))
}

/// Emits a sum or a product of numbers. `empty` is the result for no items.
fn total(
    cx: &StagingContext,
    model: &IteratorModel,
    items: RawValue,
    empty: RawValue,
    combine: fn(&StagingContext, Operand, Operand) -> Operand,
) -> Operand {
    let result_type = empty.layout.operand_type().expect("a total is a number");
    let is_signed = empty.layout.is_signed();
    let layout = total_layout(empty.layout.clone());
    let total_type = layout.operand_type().expect("a total is a number");
    let values = convert(cx, empty, total_type, is_signed).into_values();
    let total = RawPlace::variable(cx, RawValue { layout, values });
    model.for_each(cx, items, |item| {
        let number = RawPlace::temporary(cx, item).autoderef(cx).load(cx);
        let term = convert(cx, number, total_type, is_signed);
        total.update(cx, |total| combine(cx, total, term));
    });
    convert(cx, total.load(cx), result_type, is_signed)
}

/// A type whose `Sum` adds the items one by one.
#[diagnostic::on_unimplemented(
    message = "a device cannot `sum` to a `{Self}`",
    note = "use `fold`; a type parameter needs the bound `petrary::Scalar`"
)]
pub trait Summed: DeviceType {
    const ADD: OperatorEmitter;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> Summed for T {
    const ADD: OperatorEmitter = <T as Operator<op::Add, T>>::emit;
}

fn sum(
    cx: &StagingContext,
    model: &IteratorModel,
    items: RawValue,
    empty: RawValue,
    emit_add: OperatorEmitter,
) -> Values {
    if model.item_layout().behind_references().id != empty.layout.id {
        cx.report_error("a device cannot run the impl of `Sum` for these two types; use `fold`");
        return empty.values;
    }
    if empty.layout.operand_type().is_some() {
        return total(cx, model, items, empty, add).into_values();
    }
    let sum = RawPlace::variable(cx, empty);
    model.for_each(cx, items, |item| sum.store(cx, &emit_add(cx, sum.clone(), item)));
    sum.load(cx).values
}

/// No type implements this trait. It gives the error for `collect`.
#[diagnostic::on_unimplemented(
    message = "a device has no heap, so it cannot `collect`",
    note = "write the items to a buffer, or build an array with `std::array::from_fn`"
)]
pub trait NeedsHeap {}

#[built_in(into_iterators)]
impl<I: DeviceType + IntoIterator<IntoIter: DeviceIterator>> IntoIterator for I {
    fn into_iter(self) -> I::IntoIter {
        function!(cx, [this] into_iterator(cx, this, &I::IntoIter::device_layout()))
    }
}

#[built_in(adapters)]
impl<I: DeviceIterator> Iterator for I {
    fn by_ref(&mut self) -> &mut I {
        self
    }

    fn rev(self) -> Rev<I> {
        function!(adapter())
    }

    fn enumerate(self) -> Enumerate<I> {
        function!(adapter())
    }

    fn copied(self) -> Copied<I> {
        function!(adapter())
    }

    fn cloned<U: CopyingClone>(self) -> Cloned<I>
    where
        I::Item: Deref<Target = U>,
    {
        function!(adapter())
    }

    fn step_by(self, _: usize) -> StepBy<I> {
        function!(cx, [this step] with_nonzero_step(cx, this, step))
    }

    fn skip(self, _: usize) -> Skip<I> {
        function!(adapter())
    }

    fn take(self, _: usize) -> Take<I> {
        function!(adapter())
    }

    fn zip<U: IntoIterator>(self, _: U) -> Zip<I, U::IntoIter> {
        function!(cx, [this other] with_second::<U>(cx, this, other))
    }

    fn chain<U: IntoIterator>(self, _: U) -> Chain<I, U::IntoIter> {
        function!(cx, [this other] with_second::<U>(cx, this, other))
    }

    fn map<B, F: FnMut(I::Item) -> B>(self, _: F) -> Map<I, F> {
        function!(adapter())
    }

    fn filter<P: FnMut(&I::Item) -> bool>(self, _: P) -> Filter<I, P> {
        function!(adapter())
    }

    fn filter_map<B, F: FnMut(I::Item) -> Option<B>>(self, _: F) -> FilterMap<I, F> {
        function!(adapter())
    }

    fn inspect<F: FnMut(&I::Item)>(self, _: F) -> Inspect<I, F> {
        function!(adapter())
    }

    fn take_while<P: FnMut(&I::Item) -> bool>(self, _: P) -> TakeWhile<I, P> {
        function!(adapter())
    }

    fn skip_while<P: FnMut(&I::Item) -> bool>(self, _: P) -> SkipWhile<I, P> {
        function!(adapter())
    }

    fn map_while<B, P: FnMut(I::Item) -> Option<B>>(self, _: P) -> MapWhile<I, P> {
        function!(adapter())
    }

    fn scan<S, B, F: FnMut(&mut S, I::Item) -> Option<B>>(self, _: S, _: F) -> Scan<I, S, F> {
        function!(adapter())
    }

    fn flat_map<U: IntoIterator, F: FnMut(I::Item) -> U>(self, _: F) -> FlatMap<I, U, F> {
        function!(cx, [this function] {
            with_none::<U::IntoIter>(cx, Adapter::values(cx, this.values, function.values))
        })
    }

    fn flatten(self) -> Flatten<I>
    where
        I::Item: IntoIterator,
    {
        function!(cx, [this] with_none::<<I::Item as IntoIterator>::IntoIter>(cx, this.values))
    }

    fn peekable(self) -> Peekable<I> {
        function!(cx, [this] with_none::<Option<I::Item>>(cx, this.values))
    }
}

#[built_in(peekables)]
impl<I: DeviceIterator> Peekable<I> {
    fn peek(&mut self) -> Option<&I::Item> {
        function!(DeviceFunction::new(&[], peek::on_device::<I>(&()).emit))
    }
}

#[built_in(exact_sizes)]
impl<I: DeviceIterator + ExactSizeIterator> ExactSizeIterator for I {
    fn len(&self) -> usize {
        function!(cx, [this] I::device_model().len(cx, &this.referent(cx)))
    }
}

#[built_in(consumers)]
impl<I: DeviceIterator> Iterator for I {
    fn next(&mut self) -> Option<I::Item> {
        function!(cx, [this] I::device_model().step(cx, &this.referent(cx), false))
    }

    fn next_back(&mut self) -> Option<I::Item> {
        function!(cx, [this] I::device_model().step(cx, &this.referent(cx), true))
    }

    fn collect<B: NeedsHeap>(self) -> B {
        function!(never())
    }

    // Both start as the host does, which is from -0.0 for the sum of most floats.
    fn sum<S: Summed + Sum<I::Item>>(self) -> S {
        function!(cx, [this] {
            let empty: S = std::iter::empty().sum();
            sum(cx, &I::device_model(), this, empty.device_constant(cx).load(cx), S::ADD)
        })
    }

    fn product<P: Scalar + Product<I::Item>>(self) -> P
    where
        I::Item: NumericOperand,
    {
        function!(cx, [this] {
            let empty = literal::<P>(cx, std::iter::empty().product()).into_raw();
            let multiply = |cx: &StagingContext, a, b| cx.operands().multiply(false, a, b);
            total(cx, &I::device_model(), this, empty, multiply)
        })
    }

    fn for_each<F: FnMut(I::Item)>(self, mut visit: F) {
        for item in self {
            visit(item);
        }
    }

    fn fold<B, F: FnMut(B, I::Item) -> B>(self, mut total: B, mut combine: F) -> B {
        for item in self {
            total = combine(total, item);
        }
        total
    }

    fn reduce<F: FnMut(I::Item, I::Item) -> I::Item>(mut self, combine: F) -> Option<I::Item> {
        let first = self.next()?;
        Some(self.fold(first, combine))
    }

    fn count(self) -> usize {
        self.fold(0, |count, _| count + 1)
    }

    fn last(self) -> Option<I::Item> {
        self.fold(None, |_, item| Some(item))
    }

    fn nth(&mut self, mut skipped: usize) -> Option<I::Item> {
        loop {
            let item = self.next()?;
            if skipped == 0 {
                return Some(item);
            }
            skipped -= 1;
        }
    }

    fn find_map<B, F: FnMut(I::Item) -> Option<B>>(&mut self, mut convert: F) -> Option<B> {
        loop {
            let found = convert(self.next()?);
            if found.is_some() {
                return found;
            }
        }
    }

    fn find<P: FnMut(&I::Item) -> bool>(&mut self, mut test: P) -> Option<I::Item> {
        self.find_map(|item| test(&item).then_some(item))
    }

    fn position<P: FnMut(I::Item) -> bool>(&mut self, mut test: P) -> Option<usize> {
        let mut index = 0;
        while !test(self.next()?) {
            index += 1;
        }
        Some(index)
    }

    fn rposition<P: FnMut(I::Item) -> bool>(&mut self, mut test: P) -> Option<usize>
    where
        I: ExactSizeIterator + DoubleEndedIterator,
    {
        while !test(self.next_back()?) {}
        Some((*self).len())
    }

    fn any<F: FnMut(I::Item) -> bool>(&mut self, mut test: F) -> bool {
        for item in self {
            if test(item) {
                return true;
            }
        }
        false
    }

    fn all<F: FnMut(I::Item) -> bool>(&mut self, mut test: F) -> bool {
        !self.any(|item| !test(item))
    }

    // Of equal items, the minimum is the first, and the maximum the last.
    fn min_by<F: FnMut(&I::Item, &I::Item) -> Ordering>(self, mut compare: F) -> Option<I::Item> {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { item } else { best })
    }

    fn max_by<F: FnMut(&I::Item, &I::Item) -> Ordering>(self, mut compare: F) -> Option<I::Item> {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { best } else { item })
    }

    fn min(self) -> Option<I::Item>
    where
        I::Item: Ord,
    {
        self.min_by(|a, b| a.cmp(b))
    }

    fn max(self) -> Option<I::Item>
    where
        I::Item: Ord,
    {
        self.max_by(|a, b| a.cmp(b))
    }

    fn min_by_key<B: Ord, F: FnMut(&I::Item) -> B>(self, mut key: F) -> Option<I::Item> {
        Some(self.map(|item| (key(&item), item)).min_by(|a, b| a.0.cmp(&b.0))?.1)
    }

    fn max_by_key<B: Ord, F: FnMut(&I::Item) -> B>(self, mut key: F) -> Option<I::Item> {
        Some(self.map(|item| (key(&item), item)).max_by(|a, b| a.0.cmp(&b.0))?.1)
    }
}
