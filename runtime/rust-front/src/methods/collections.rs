//! The methods of slices, `Option`, ranges and iterators, and `clone`.

use std::iter::{Cloned, Copied, Enumerate, Rev, Skip, StepBy, Sum, Take, Zip};
use std::ops::RangeBounds;
use std::slice::{
    Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, SliceIndex, Windows,
};

use petrary_jit::ir::{Binary, Compare, FaultKind, Value, Values};

use super::methods;
use super::narrow_float::total_layout;
use crate::context::StagingContext;
use crate::control::iterators::{DeviceIterator, for_each, into_iterator};
use crate::types::{DeviceType, RangeType, Scalar};
use crate::values::operators::{
    NumericOperand, StructuralEq, add, convert, equal, less_or_equal, less_than,
};
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue, all, optional, select};
use crate::values::typed::{MethodProbe, Subscript, TypedValue, literal};

methods! {
    SliceMethods[T: DeviceType] for [[T], MethodProbe<[T]>, MethodProbe<&[T]>], self: &Self; cx;
    fn len(this: &[T]) -> usize = this.values[1];
    fn is_empty(this: &[T]) -> bool = cx.ir().compare_imm(Compare::Eq, this.values[1], 0);
    fn iter(this: &[T]) -> Iter<'_, T> = this.values;
    fn chunks(this: &[T], size: usize) -> Chunks<'_, T> = with_nonzero_step(cx, this, size);
    fn chunks_exact(this: &[T], size: usize) -> ChunksExact<'_, T> =
        with_nonzero_step(cx, this, size);
    fn windows(this: &[T], size: usize) -> Windows<'_, T> = with_nonzero_step(cx, this, size);
    fn get[I: Subscript + SliceIndex<[T]>](this: &[T], index: I) -> Option<&I::Output> =
        get::<I>(cx, this, index);
    fn first(this: &[T]) -> Option<&T> = get::<usize>(cx, this, usize_value(cx.usize(0)));
    fn last(this: &[T]) -> Option<&T> = {
        let index = cx.ir().binary_imm(Binary::Sub, this.values[1], 1);
        get::<usize>(cx, this, usize_value(index))
    };
    fn split_at(this: &[T], middle: usize) -> (&[T], &[T]) = split(cx, this, middle.scalar());
    fn contains(this: &[T], wanted: &T) -> bool = {
        let slice = referent(cx, this);
        let wanted = referent(cx, wanted);
        let [no, yes] = [false, true].map(|truth| cx.ir().bool(truth));
        let exit = cx.ir().begin_block();
        cx.count_to(slice.len(cx), |index| {
            let is_found = equal(cx, slice.element_unchecked(cx, index), wanted);
            cx.if_then(is_found, || cx.ir().break_to(exit, &[yes]));
        });
        cx.ir().end(&[no])
    }, where T: StructuralEq;
}

methods! { SliceMutMethods[T: DeviceType] for [[T], MethodProbe<&mut [T]>], self: &mut Self; cx;
    fn iter_mut(this: &mut [T]) -> IterMut<'_, T> = this.values;
    fn chunks_mut(this: &mut [T], size: usize) -> ChunksMut<'_, T> =
        with_nonzero_step(cx, this, size);
    fn chunks_exact_mut(this: &mut [T], size: usize) -> ChunksExactMut<'_, T> =
        with_nonzero_step(cx, this, size);
    fn get_mut[I: Subscript + SliceIndex<[T]>](this: &mut [T], index: I) -> Option<&mut I::Output> =
        get::<I>(cx, this, index);
    fn split_at_mut(this: &mut [T], middle: usize) -> (&mut [T], &mut [T]) =
        split(cx, this, middle.scalar());
    fn swap(this: &mut [T], a: usize, b: usize) -> () = {
        let slice = referent(cx, this);
        let element = |index| slice.element(cx, index, true).report_bounds_faults(cx);
        swap(cx, [element(a.scalar()), element(b.scalar())])
    };
    fn reverse(this: &mut [T]) -> () = {
        let len = this.values[1];
        let slice = referent(cx, this);
        let [half, last] = [Binary::UShr, Binary::Sub].map(|op| cx.ir().binary_imm(op, len, 1));
        cx.count_to(half, |index| {
            let mirrored = cx.ir().binary(Binary::Sub, last, index);
            swap(cx, [index, mirrored].map(|index| slice.element_unchecked(cx, index)));
        })
    };
    fn fill(this: &mut [T], value: T) -> () = {
        let slice = referent(cx, this);
        cx.count_to(slice.len(cx), |index| {
            slice.element_unchecked(cx, index).store(cx, &value.values)
        })
    }, where T: Copy;
    fn copy_from_slice(this: &mut [T], other: &[T]) -> () =
        copy(cx, referent(cx, this), referent(cx, other)), where T: Copy;
}

fn usize_value(value: Value) -> RawValue {
    TypedValue::<usize>::new(value).into_raw()
}

fn referent(cx: &StagingContext, reference: RawValue) -> RawPlace {
    RawPlace::temporary(cx, reference).dereference(cx).expect("it is a reference").0
}

/// Builds an iterator adapter that takes a step or a chunk size. Zero is a fault, and gives no
/// items.
fn with_nonzero_step(cx: &StagingContext, items: RawValue, step: RawValue) -> Values {
    let is_zero = cx.ir().compare_imm(Compare::Eq, step.values[0], 0);
    cx.fault_if(is_zero, FaultKind::ZeroStep);
    [items.values, step.values].into_values()
}

fn get<I: Subscript>(cx: &StagingContext, slice: RawValue, index: RawValue) -> Values {
    let slice = referent(cx, slice);
    let layout = slice.layout.clone();
    let (part, is_in_range) = I::part(cx, slice, index, layout, false);
    [is_in_range.into_values(), part.borrow(cx, false)].into_values()
}

fn split(cx: &StagingContext, slice: RawValue, middle: Value) -> [Values; 2] {
    let slice = referent(cx, slice);
    [slice.range_or_fault(cx, cx.usize(0), middle), slice.range(cx, middle, slice.len(cx)).0]
        .map(|part| part.borrow(cx, false))
}

fn swap(cx: &StagingContext, [a, b]: [RawPlace; 2]) {
    let [first, second] = [&a, &b].map(|place| place.load(cx).values);
    a.store(cx, &second);
    b.store(cx, &first);
}

fn copy(cx: &StagingContext, to: RawPlace, from: RawPlace) {
    let lens = [&to, &from].map(|slice| slice.len(cx));
    let fits = cx.ir().compare(Compare::Eq, lens[0], lens[1]);
    cx.ir().begin_if(fits);
    cx.count_to(lens[0], |index| {
        to.element_unchecked(cx, index)
            .store(cx, &from.element_unchecked(cx, index).load(cx).values)
    });
    cx.ir().begin_else(&[]);
    cx.fault(FaultKind::LengthsDiffer, lens);
    cx.ir().end(&[]);
}

methods! { CloneMethod[T: Scalar] for [T], self: &Self; cx;
    fn clone(this: &T) -> T = referent(cx, this).load(cx).values;
}

methods! { ReferenceCloneMethod[T: NumericOperand] for [&T], self: &Self; cx;
    fn clone(this: &&T) -> &T = referent(cx, this).load(cx).values;
}

methods! {
    OptionPredicates[T: DeviceType] for [Option<T>, MethodProbe<&Option<T>>], self: &Self; cx;
    fn is_some(this: &Option<T>) -> bool = referent(cx, this).load(cx).values[0];
    fn is_none(this: &Option<T>) -> bool = cx.not(referent(cx, this).load(cx).values[0]);
}

methods! {
    OptionMethods[T: DeviceType; Self: Sized]
    for [Option<T>, MethodProbe<Option<T>>, &mut &Option<T>, &mut &mut Option<T>],
    self: Self; cx;
    fn unwrap_or(this: Option<T>, other: T) -> T =
        select(cx, this.values[0], &this.values[1..], &other.values);
    fn or(this: Option<T>, other: Option<T>) -> Option<T> =
        select(cx, this.values[0], &this.values, &other.values);
    fn unwrap(this: Option<T>) -> T = {
        cx.fault_if(cx.not(this.values[0]), FaultKind::NoValue);
        Values::from(&this.values[1..])
    };
    // The reference in a `None` is invalid, so loading through it gives zeros.
    fn copied[U: Copy](this: Option<T>) -> Option<U> = {
        let reference = RawValue { layout: T::device_layout(), values: this.values[1..].into() };
        (this.values[0], referent(cx, reference).load(cx).values)
    }, where T: std::ops::Deref<Target = U>;
}

methods! {
    BoolMethods[; Self: Sized] for [bool, MethodProbe<bool>, &mut &bool, &mut &mut bool],
    self: Self; cx;
    fn then_some[U: DeviceType](this: bool, value: U) -> Option<U> = {
        let is_some = this.scalar();
        if value.layout.contains_large_array() {
            let zeros = crate::values::raw::zeros(cx, &value.layout);
            [is_some.into_values(), select(cx, is_some, &value.values, &zeros)].into_values()
        } else {
            optional(cx, is_some, &value.values)
        }
    };
}

methods! { RangeMethods[T: Scalar, I: RangeType; I: RangeBounds<T>] for [I], self: &Self; cx;
    fn contains(this: &I, item: &T) -> bool = {
        let range = referent(cx, this);
        let item = referent(cx, item).load(cx).operand();
        let load_end = |name| Some(range.field(cx, name)?.autoderef(cx).load(cx).operand());
        let start = load_end("start");
        let end = load_end("end");
        let mut conditions = Vec::new();
        if let Some(start) = start {
            conditions.push(less_or_equal(cx, T::DEVICE_SIGNED, start, item));
        }
        if let Some(end) = end {
            let compare = if I::INCLUDES_END { less_or_equal } else { less_than };
            conditions.push(compare(cx, T::DEVICE_SIGNED, item, end));
        }
        all(cx, conditions)
    };
}

methods! {
    IntoIterMethod[I: DeviceType; I: IntoIterator<IntoIter: DeviceIterator>] for [MethodProbe<I>],
    self: &Self; cx;
    fn into_iter(this: I) -> I::IntoIter = into_iterator(cx, this, &I::IntoIter::device_layout());
}

methods! { IteratorMethods[I: DeviceIterator; I: Iterator] for [MethodProbe<I>], self: &Self; cx;
    fn rev(this: I) -> Rev<I> = this.values;
    fn enumerate(this: I) -> Enumerate<I> = this.values;
    fn copied(this: I) -> Copied<I> = this.values;
    fn cloned[U: Copy](this: I) -> Cloned<I> =
        this.values, where I::Item: std::ops::Deref<Target = U>;
    fn step_by(this: I, step: usize) -> StepBy<I> = with_nonzero_step(cx, this, step);
    fn skip(this: I, count: usize) -> Skip<I> = [this.values, count.values];
    fn take(this: I, count: usize) -> Take<I> = [this.values, count.values];
    fn zip[U: IntoIterator<IntoIter: DeviceIterator>](this: I, other: U) -> Zip<I, U::IntoIter> =
        [this.values, into_iterator(cx, other, &U::IntoIter::device_layout())];
    fn sum[S: Scalar + Sum<I::Item>](this: I) -> S = {
        let total = total_layout(S::device_layout());
        let total_type = total.operand_type().expect("a sum is a number");
        // Start as the host does, which is from -0.0 for most floats.
        let empty: S = std::iter::empty().sum();
        let zero = convert(cx, literal(cx, empty).into_raw(), total_type, S::DEVICE_SIGNED);
        let sum = RawPlace::variable(cx, RawValue { layout: total, values: zero.into_values() });
        for_each::<I>(cx, this, |values| {
            let item = RawPlace::temporary(cx, TypedValue::<I::Item>::new(values).into_raw());
            let term = convert(cx, item.autoderef(cx).load(cx), total_type, S::DEVICE_SIGNED);
            sum.update(cx, |sum| add(cx, sum, term));
        });
        convert(cx, sum.load(cx), S::DEVICE_OPERAND, S::DEVICE_SIGNED)
    }, where I::Item: NumericOperand;
}
