//! The methods of slices, `Option`, ranges and iterators, and `clone`.

use std::iter::{Cloned, Copied, Enumerate, Rev, Skip, StepBy, Sum, Take, Zip};
use std::ops::RangeBounds;
use std::slice::{
    Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, SliceIndex, Windows,
};

use petrary_jit::ir::{Binary, Compare, FaultKind, Value, Values};

use super::methods;
use crate::block::context::Context;
use crate::block::item::{IntoValues, Item, all, optional, select};
use crate::block::operators::{Operand, Structural, at_most, below, equal};
use crate::block::spot::Spot;
use crate::block::steps::{Sequence, for_each, into_iterator};
use crate::block::types::{Interval, Scalar, Staged};
use crate::block::value::{Probe, Subscript, Val};

methods! { SliceMethods[T: Staged] for [[T], Probe<[T]>, Probe<&[T]>], self: &Self; cx;
    fn len(this: &[T]) -> usize = this.values[1];
    fn is_empty(this: &[T]) -> bool = cx.ir().compare_imm(Compare::Eq, this.values[1], 0);
    fn iter(this: &[T]) -> Iter<'_, T> = this.values;
    fn chunks(this: &[T], size: usize) -> Chunks<'_, T> = in_steps(cx, this, size);
    fn chunks_exact(this: &[T], size: usize) -> ChunksExact<'_, T> = in_steps(cx, this, size);
    fn windows(this: &[T], size: usize) -> Windows<'_, T> = in_steps(cx, this, size);
    fn get[I: Subscript + SliceIndex<[T]>](this: &[T], index: I) -> Option<&I::Output> = get::<I>(cx, this, index);
    fn first(this: &[T]) -> Option<&T> = get::<usize>(cx, this, size(cx.size(0)));
    fn last(this: &[T]) -> Option<&T> = {
        let index = cx.ir().binary_imm(Binary::Sub, this.values[1], 1);
        get::<usize>(cx, this, size(index))
    };
    fn split_at(this: &[T], middle: usize) -> (&[T], &[T]) = split(cx, this, middle.one());
    fn contains(this: &[T], wanted: &T) -> bool = {
        let (slice, wanted) = (target(cx, this), target(cx, wanted));
        let [no, yes] = [false, true].map(|truth| cx.ir().bool(truth));
        let exit = cx.ir().begin_block();
        cx.count_to(slice.len(cx), |index| {
            cx.when(equal(cx, slice.element_within(cx, index), wanted), || cx.ir().break_to(exit, &[yes]));
        });
        cx.ir().end(&[no])
    }, where T: Structural;
}

methods! { SliceMutMethods[T: Staged] for [[T], Probe<&mut [T]>], self: &mut Self; cx;
    fn iter_mut(this: &mut [T]) -> IterMut<'_, T> = this.values;
    fn chunks_mut(this: &mut [T], size: usize) -> ChunksMut<'_, T> = in_steps(cx, this, size);
    fn chunks_exact_mut(this: &mut [T], size: usize) -> ChunksExactMut<'_, T> = in_steps(cx, this, size);
    fn get_mut[I: Subscript + SliceIndex<[T]>](this: &mut [T], index: I) -> Option<&mut I::Output> = get::<I>(cx, this, index);
    fn split_at_mut(this: &mut [T], middle: usize) -> (&mut [T], &mut [T]) = split(cx, this, middle.one());
    fn swap(this: &mut [T], a: usize, b: usize) -> () = {
        let slice = target(cx, this);
        swap(cx, [a, b].map(|index| slice.element(cx, index.one(), true).settled(cx)))
    };
    fn reverse(this: &mut [T]) -> () = {
        let (len, slice) = (this.values[1], target(cx, this));
        let [half, last] = [Binary::UShr, Binary::Sub].map(|op| cx.ir().binary_imm(op, len, 1));
        cx.count_to(half, |index| {
            let mirrored = cx.ir().binary(Binary::Sub, last, index);
            swap(cx, [index, mirrored].map(|index| slice.element_within(cx, index)));
        })
    };
    fn fill(this: &mut [T], value: T) -> () = {
        let slice = target(cx, this);
        cx.count_to(slice.len(cx), |index| slice.element_within(cx, index).store(cx, &value.values))
    }, where T: Copy;
    fn copy_from_slice(this: &mut [T], other: &[T]) -> () = copy(cx, target(cx, this), target(cx, other)), where T: Copy;
}

fn size(value: Value) -> Item {
    Val::<usize>::new(value).into_item()
}

fn target(cx: &Context, reference: Item) -> Spot {
    Spot::temporary(cx, reference).target(cx).expect("it is a reference").0
}

/// Builds an iterator adapter that takes a step or a chunk size. Zero is a fault, and gives no
/// items.
fn in_steps(cx: &Context, items: Item, step: Item) -> Values {
    let is_zero = cx.ir().compare_imm(Compare::Eq, step.values[0], 0);
    cx.fault_if(is_zero, FaultKind::ZeroStep);
    [items.values, step.values].into_values()
}

fn get<I: Subscript>(cx: &Context, slice: Item, index: Item) -> Values {
    let slice = target(cx, slice);
    let shape = slice.shape.clone();
    let (part, is_there) = I::part(cx, slice, index, shape, false);
    [is_there.into_values(), part.borrow(cx, false)].into_values()
}

fn split(cx: &Context, slice: Item, middle: Value) -> [Values; 2] {
    let slice = target(cx, slice);
    [slice.range_or_fault(cx, cx.size(0), middle), slice.range(cx, middle, slice.len(cx)).0]
        .map(|part| part.borrow(cx, false))
}

fn swap(cx: &Context, [a, b]: [Spot; 2]) {
    let [first, second] = [&a, &b].map(|spot| spot.load(cx).values);
    a.store(cx, &second);
    b.store(cx, &first);
}

fn copy(cx: &Context, to: Spot, from: Spot) {
    let lens = [&to, &from].map(|slice| slice.len(cx));
    let fits = cx.ir().compare(Compare::Eq, lens[0], lens[1]);
    cx.ir().begin_if(fits);
    cx.count_to(lens[0], |index| {
        to.element_within(cx, index).store(cx, &from.element_within(cx, index).load(cx).values)
    });
    cx.ir().begin_else(&[]);
    cx.fault(FaultKind::LengthsDiffer, lens);
    cx.ir().end(&[]);
}

methods! { CloneMethod[T: Scalar] for [T], self: &Self; cx;
    fn clone(this: &T) -> T = target(cx, this).load(cx).values;
}

methods! { ReferenceCloneMethod[T: Operand] for [&T], self: &Self; cx;
    fn clone(this: &&T) -> &T = target(cx, this).load(cx).values;
}

methods! { OptionTests[T: Staged] for [Option<T>, Probe<&Option<T>>], self: &Self; cx;
    fn is_some(this: &Option<T>) -> bool = target(cx, this).load(cx).one();
    fn is_none(this: &Option<T>) -> bool = cx.not(target(cx, this).load(cx).one());
}

methods! {
    OptionMethods[T: Staged; Self: Sized] for [Option<T>, Probe<Option<T>>, &mut &Option<T>, &mut &mut Option<T>],
    self: Self; cx;
    fn unwrap_or(this: Option<T>, other: T) -> T = select(cx, this.values[0], &this.values[1..], &other.values);
    fn or(this: Option<T>, other: Option<T>) -> Option<T> = select(cx, this.values[0], &this.values, &other.values);
    fn unwrap(this: Option<T>) -> T = {
        cx.fault_if(cx.not(this.values[0]), FaultKind::NoValue);
        Values::from(&this.values[1..])
    };
    // The reference in a `None` is invalid, so loading through it gives zeros.
    fn copied[U: Copy](this: Option<T>) -> Option<U> = {
        let reference = Item { shape: T::device_shape(), values: this.values[1..].into() };
        [this.one().into_values(), target(cx, reference).load(cx).values]
    }, where T: std::ops::Deref<Target = U>;
}

methods! { BoolMethods[; Self: Sized] for [bool, Probe<bool>, &mut &bool, &mut &mut bool], self: Self; cx;
    fn then_some[U: Staged](this: bool, value: U) -> Option<U> = {
        let is_some = this.one();
        if value.shape.holds_bulk() {
            let zeros = crate::block::item::zeros(cx, &value.shape);
            [is_some.into_values(), select(cx, is_some, &value.values, &zeros)].into_values()
        } else {
            optional(cx, is_some, &value.values)
        }
    };
}

methods! { IntervalMethods[T: Scalar, I: Interval; I: RangeBounds<T>] for [I], self: &Self; cx;
    fn contains(this: &I, item: &T) -> bool = {
        let (range, item) = (target(cx, this), target(cx, item).load(cx).one());
        let [start, end] = ["start", "end"].map(|name| range.field(cx, name).map(|end| end.peeled(cx).load(cx).one()));
        let has_begun = start.map(|start| at_most(cx, T::DEVICE_SIGNED, start, item));
        let goes_on = end.map(|end| if I::INCLUDES_END { at_most } else { below }(cx, T::DEVICE_SIGNED, item, end));
        all(cx, has_begun.into_iter().chain(goes_on))
    };
}

methods! { IntoIterMethod[I: Staged; I: IntoIterator<IntoIter: Sequence>] for [Probe<I>], self: &Self; cx;
    fn into_iter(this: I) -> I::IntoIter = into_iterator(cx, this, &I::IntoIter::device_shape());
}

methods! { IteratorMethods[I: Sequence; I: Iterator] for [Probe<I>], self: &Self; cx;
    fn rev(this: I) -> Rev<I> = this.values;
    fn enumerate(this: I) -> Enumerate<I> = this.values;
    fn copied(this: I) -> Copied<I> = this.values;
    fn cloned[U: Copy](this: I) -> Cloned<I> = this.values, where I::Item: std::ops::Deref<Target = U>;
    fn step_by(this: I, step: usize) -> StepBy<I> = in_steps(cx, this, step);
    fn skip(this: I, count: usize) -> Skip<I> = [this.values, count.values];
    fn take(this: I, count: usize) -> Take<I> = [this.values, count.values];
    fn zip[U: IntoIterator<IntoIter: Sequence>](this: I, other: U) -> Zip<I, U::IntoIter> =
        [this.values, into_iterator(cx, other, &U::IntoIter::device_shape())];
    fn sum[S: Scalar + Sum<I::Item>](this: I) -> S = {
        let is_float = S::DEVICE_TYPE.is_float();
        // A sum of floats starts from -0.0, as on the host.
        let zero = cx.ir().constant(S::DEVICE_TYPE, u64::from(is_float) << (S::DEVICE_TYPE.bits() - 1));
        let sum = Spot::variable(cx, Val::<S>::new(zero).into_item());
        for_each::<I>(cx, this, |values| {
            let item = Spot::temporary(cx, Val::<I::Item>::new(values).into_item()).peeled(cx).load(cx).one();
            sum.update(cx, |sum| cx.ir().binary(if is_float { Binary::FAdd } else { Binary::Add }, sum, item));
        });
        sum.load(cx).values
    }, where I::Item: Operand;
}
